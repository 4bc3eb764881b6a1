"""What the rest of the pipeline needs to know of a monocular network."""

from dataclasses import dataclass
from typing import Literal, Protocol

from depth_perception.arrays import Bytes, Floats, Mask
from depth_perception.semantics.class_set import Legend


@dataclass(frozen=True)
class Prior:
    """A network's view of one whole image, at a resolution of its own.

    `inverse_depth` is (h, w) float32. By `kind` it is in 1/m ("metric"), of unknown scale
    ("relative"), or of unknown scale and shift ("disparity"). `sky` is (h, w), or None where the
    model cannot tell. So is `labels`, which has a size of its own and indexes `legend`.
    """

    inverse_depth: Floats
    kind: Literal["metric", "relative", "disparity"]
    sky: Mask | None = None
    labels: Bytes | None = None
    legend: Legend | None = None


class Network(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def backend(self) -> str:
        """What runs it, such as "openvino bf16"; empty until it is prepared."""

    def prepare(self, height: int, width: int) -> None:
        """Get ready for images of this size. The first time ever, this can take minutes."""

    def __call__(self, rgb: Bytes, focal_px: float) -> Prior:
        """`rgb` is (height, width, 3) and rectified. Prepares for its size if need be."""
