"""OpenVINO, on the CPU."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from depth_perception.arrays import Bytes
from depth_perception.inference.backends import Lane, Outputs

if TYPE_CHECKING:
    import onnx

# OpenVINO imports its model converter if it can, and that sends a usage event. Hiding the
# converter for the length of the import stops it and touches none of the user's settings.
_CONVERTER = "openvino.tools.ovc"
_hidden = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
try:
    import openvino
finally:
    if _hidden:
        del sys.modules[_CONVERTER]

_core = openvino.Core()


def _capabilities() -> list[str]:
    return list(_core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))


def identity() -> str:
    cpu = _core.get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"OpenVINO {openvino.__version__} on {cpu} ({' '.join(_capabilities())})"


def precisions() -> list[str]:
    # Its own default names the 16-bit type, if any, that this CPU computes in natively.
    native = _core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return {"bf16": ["bf16", "fp32"], "f16": ["fp16", "fp32"]}.get(native, ["fp32"])


def _settings(precision: str) -> dict[str, Any]:
    # Around INT8 layers, the rest is in the fastest floating-point type.
    floats = precisions()[0] if precision == "int8" else precision
    return {
        "INFERENCE_PRECISION_HINT": floats.replace("fp", "f"),
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # Pinned threads would fight the maps for their cores.
    }


def _compile(graph: "onnx.ModelProto", precision: str) -> Any:
    model, settings = _core.read_model(graph.SerializeToString()), _settings(precision)
    try:
        return _core.compile_model(model, "CPU", settings)
    except RuntimeError as error:
        if "not enough registers" not in str(error):
            raise
    # It fuses longer chains of arithmetic than AVX2's 16 registers hold, as in ZoeDepth's head.
    return _core.compile_model(model, "CPU", settings | {"SNIPPETS_MODE": "DISABLE"})


def reference(graph: "onnx.ModelProto") -> Lane:
    """The graph in FP32, which every engine is held against."""
    return _lane(_compile(graph, "fp32"))


def output_shape(graph: "onnx.ModelProto", name: str) -> list[int]:
    """Without running it. A side that depends on the image's content is -1."""
    sides = _core.read_model(graph.SerializeToString()).output(name).get_partial_shape()
    return [side.get_length() if side.is_static else -1 for side in sides]


def build(graph: "onnx.ModelProto", precision: str, path: Path) -> None:
    stream = io.BytesIO()
    _compile(graph, precision).export_model(stream)
    path.write_bytes(stream.getbuffer())


def load(path: Path, precision: str) -> list[Lane]:
    """One lane, since one frame keeps every core busy."""
    # Mapped, because from a stream it copies the gigabytes while it holds the GIL.
    mapped = openvino.Tensor(np.memmap(path, np.uint8, "c"), shared_memory=True)
    # The file does not remember its precision.
    compiled = _core.import_model(mapped, "CPU", _settings(precision))
    compiled.mapped = mapped  # Its weights point into the file.
    return [_lane(compiled)]


def _lane(compiled: Any) -> Lane:
    request = compiled.create_infer_request()
    request.compiled = compiled  # Keeps it alive, with what it holds.

    def run(rgb: Bytes) -> Outputs:
        results = request.infer(rgb[np.newaxis])
        return {name: values for port, values in results.items() for name in port.names}

    return run
