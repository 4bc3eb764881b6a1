"""Which back end runs a model on this machine. Nothing here starts a runtime."""

import os
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path

from depth_perception.config import AUTO
from depth_perception.errors import PerceptionError
from depth_perception.inference.card import Card

_ROOT = Path("/")
# A desktop driver, a Jetson, and WSL.
_DRIVER_FILES = ("dev/nvidiactl", "etc/nv_tegra_release", "usr/lib/wsl/lib/libcuda.so.1")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_GET_TENSORRT = "install this package's [tensorrt] extra (on a Jetson, see docs/tensorrt.md)"


def has_nvidia_gpu() -> bool:
    """Whether one is fitted, working or not: CUDA cannot tell a broken driver from no GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in {"", "-1"}:
        return False
    return any((_ROOT / name).exists() for name in _DRIVER_FILES) or any(
        (device / "vendor").read_text().startswith(_NVIDIA)
        and (device / "class").read_text().startswith(_DISPLAY_CLASS)
        for device in _ROOT.glob("sys/bus/pci/devices/*")
    )


def tensorrt_package() -> str | None:
    return next((name for name in ("tensorrt", "tensorrt_rtx") if find_spec(name)), None)


def _has_cuda_torch() -> bool:
    try:
        library = distribution("torch").locate_file("torch/lib/libtorch_cuda.so")
    except PackageNotFoundError:
        return False
    return Path(str(library)).exists() and find_spec("transformers") is not None


def choose_backend(wanted: str, card: Card) -> tuple[str, str]:
    return choose_for(wanted, card.name, is_onnx=card.source.is_onnx)


def choose_for(wanted: str, name: str, *, is_onnx: bool) -> tuple[str, str]:
    """The back end, and a notice if it leaves a GPU idle. One that then fails is not replaced."""
    if wanted == "tensorrt" and not tensorrt_package():
        raise PerceptionError(f"TensorRT is not installed: {_GET_TENSORRT}")
    if wanted == "torch" and is_onnx:
        raise PerceptionError(f"{name} is an ONNX file, which model.backend=torch cannot run")
    if wanted != AUTO:
        return wanted, ""
    if not has_nvidia_gpu():
        return "openvino", ""
    if tensorrt_package():
        return "tensorrt", ""
    if _has_cuda_torch() and not is_onnx:
        return "torch", ""
    return "openvino", f"the NVIDIA GPU is idle and {name} runs on the CPU: {_GET_TENSORRT}"
