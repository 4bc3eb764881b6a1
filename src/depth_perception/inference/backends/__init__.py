"""The runtimes, and what they have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from depth_perception.arrays import Bytes

if TYPE_CHECKING:
    import onnx

IMAGE = "framing/image"
INVERSE_DEPTH = "framing/inverse_depth"
SKY = "framing/sky"
LABELS = "framing/labels"
# Depths are raised to this before they are inverted.
MIN_DEPTH = 1e-3

Outputs = dict[str, NDArray[Any]]
# Takes one (h, w, 3) image at a time. Its outputs are (1, 1, h, w) and the caller's to keep.
Lane = Callable[[Bytes], Outputs]


class Compiler(Protocol):
    """A module that turns a graph into an engine file."""

    def identity(self) -> str:
        """The runtime's version and the device: what an engine is tied to."""

    def precisions(self) -> list[str]:
        """Fastest first, and ending in "fp32"."""

    def build(self, graph: "onnx.ModelProto", precision: str, path: Path) -> None:
        """May change `graph`."""

    def load(self, path: Path, precision: str) -> list[Lane]:
        """As many lanes as can usefully have a frame under way at once."""
