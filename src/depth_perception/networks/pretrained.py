"""transformers' models, as modules from normalised pixels to (1, h, w) depth or to logits."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import AutoModelForDepthEstimation, AutoModelForSemanticSegmentation
from transformers.utils.logging import disable_progress_bar

from depth_perception.errors import PerceptionError
from depth_perception.networks.dpt import DepthAnything, Dpt
from depth_perception.networks.upernet import make_exportable
from depth_perception.networks.zoedepth import ZoeDepth


class _Unchanged(nn.Module):
    def __init__(self, model: Any, output: str = "predicted_depth") -> None:
        super().__init__()
        self.model, self._output = model, output

    def forward(self, pixels: Tensor) -> Any:
        return self.model(pixel_values=pixels)[self._output]


def load_pretrained(
    folder: Path, shape: tuple[int, int] | None, attention: str | None
) -> nn.Module:
    """For inputs of one `shape`, or of any. `attention` is transformers' name, or its choice."""
    model = load_weights(AutoModelForDepthEstimation, folder, attention)
    family = model.config.model_type
    if family != "zoedepth":
        network = {"depth_anything": DepthAnything, "dpt": Dpt}.get(family, _Unchanged)(model)
    elif shape:
        network = ZoeDepth(model, shape)
    else:
        raise PerceptionError("ZoeDepth needs a fixed size: the rule `stretch` or `letterbox`")
    return network.eval().requires_grad_(False)


def load_segmenter(folder: Path, attention: str | None) -> nn.Module:
    model = load_weights(AutoModelForSemanticSegmentation, folder, attention)
    if model.config.model_type == "upernet":
        make_exportable(model)
    return _Unchanged(model, "logits").eval().requires_grad_(False)


def load_weights(auto: Any, folder: Path, attention: str | None) -> Any:
    disable_progress_bar()
    model, report = auto.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        local_files_only=True,
        attn_implementation=attention,
        output_loading_info=True,
    )
    # transformers fills gaps with random numbers. The first fusion layer has no use for these.
    if missing := [k for k in report["missing_keys"] if "layers.0.residual_layer1" not in k]:
        raise PerceptionError(f"the weights in {folder} lack {min(missing)}")
    return model.float()
