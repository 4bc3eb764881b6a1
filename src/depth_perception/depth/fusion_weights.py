"""The file of fusion weights, and running it on a back end."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats
from depth_perception.config import ModelConfig
from depth_perception.depth.fusion_features import FEATURES, FORMAT, PER_PIXEL, PER_SLOT, SLOTS
from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import IMAGE, INVERSE_DEPTH, Lane
from depth_perception.inference.backends.choice import choose_for
from depth_perception.inference.cache import digest
from depth_perception.inference.engines import failure, load_graph

if TYPE_CHECKING:
    import onnx

    from depth_perception.networks.fusion import FusionNetwork

SHIPPED = Path(__file__).with_name("fusion.onnx")
_FORMAT_KEY = "depth_perception.fusion_format"
SIGMA = "sigma"
_NAME = "fusion"
# Pixels in one run. Their features stay in a core's cache, and one engine serves every camera.
BATCH = 2048


def find_weights(setting: str) -> Path:
    """The file that `depth.fusion` names, if this release can run it."""
    if not setting:
        return SHIPPED  # Importing onnx to check it would take half a second of every start.
    import onnx
    from google.protobuf.message import DecodeError

    path = Path(setting).expanduser()
    path = path / SHIPPED.name if path.is_dir() else path
    try:
        model = onnx.load_from_string(path.read_bytes())
    except OSError as error:
        raise PerceptionError(f"cannot read the fusion weights {path}: {error.strerror}") from None
    except DecodeError:
        model = onnx.ModelProto()
    version = {entry.key: entry.value for entry in model.metadata_props}.get(_FORMAT_KEY)
    if version is None:
        raise PerceptionError(f"{path} is damaged, or is not a model from `train fusion`")
    if version != str(FORMAT):
        raise PerceptionError(f"{path} has format {version}, which needs a later release")
    return path


def torch_network(path: Path | None) -> "FusionNetwork":
    """With the weights in that file, or untrained."""
    from depth_perception.networks.fusion import FusionNetwork

    network = FusionNetwork(SLOTS, PER_SLOT, PER_PIXEL)
    if path:
        network.load_onnx(path)
    return network


def save_weights(network: "FusionNetwork", path: Path) -> None:
    import onnx

    model = onnx.load_from_string(network.as_onnx([IMAGE, INVERSE_DEPTH, SIGMA]))
    onnx.helper.set_model_props(model, {_FORMAT_KEY: str(FORMAT)})
    onnx.save(model, path)


class FusionEngine:
    def __init__(self, path: Path, config: ModelConfig) -> None:
        backend: str = config.backend
        try:
            if backend == "torch":
                self._lane = _torch_lane(path)
            else:
                backend = choose_for(backend, _NAME, is_onnx=True)[0]
                settled = config.model_copy(update={"backend": backend})
                key = {"weights": digest(path), "batch": BATCH}
                self._lane = load_graph(_NAME, key, partial(batch_graph, path), _sample, settled)[
                    0
                ][0]
        except (RuntimeError, ImportError, OSError) as error:
            raise failure(backend, _NAME, error) from error
        self._backend = backend

    def __call__(self, features: NDArray[Any]) -> tuple[Floats, Floats]:
        """From (BATCH, FEATURES): inverse depth over that of the base, and its relative error."""
        try:
            outputs = self._lane(features)
        except RuntimeError as error:
            raise failure(self._backend, _NAME, error) from error
        return outputs[INVERSE_DEPTH][0], outputs[SIGMA][0]


def batch_graph(path: Path) -> "onnx.ModelProto":
    import onnx

    model = onnx.load(path)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[1].dim_value = BATCH
    return model


def _sample() -> Floats:
    """Candidates this far apart make any loss of precision show."""
    return np.random.default_rng(0).standard_normal((BATCH, FEATURES), np.float32)


def _torch_lane(path: Path) -> Lane:
    run = torch_network(path).on_arrays()
    return lambda features: dict(zip((INVERSE_DEPTH, SIGMA), run(features), strict=True))
