"""A segmenter that learns from few images: frozen DINOv2, and a light head that sees the image."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from transformers import Dinov2Model

from depth_perception.errors import PerceptionError
from depth_perception.networks.pretrained import load_weights

PATCH = 14
CELLS = 8  # To a patch's side, in the logits and in the image that guides them
_LAYERS = (6, 9, 12)
_COARSE, _FINE, _GUIDE = 128, 32, 16  # Channels


class Backbone(nn.Module):
    """Normalised pixels to (n, channels, rows, columns) features, one for each patch."""

    def __init__(self, model: Dinov2Model) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)

    @classmethod
    def load(cls, folder: Path) -> "Backbone":
        model = load_weights(Dinov2Model, folder, None)
        if model.config.num_hidden_layers < _LAYERS[-1] or model.config.patch_size != PATCH:
            raise PerceptionError(f"{folder} does not hold DINOv2")
        return cls(model)

    def forward(self, pixels: Tensor) -> Tensor:
        layers = self.model(pixels, output_hidden_states=True).hidden_states
        tokens = torch.cat([self.model.layernorm(layers[n][:, 1:]) for n in _LAYERS], 2)
        grid = pixels.shape[2] // PATCH, pixels.shape[3] // PATCH
        return tokens.reshape(pixels.shape[0], *grid, tokens.shape[2]).permute(0, 3, 1, 2)


def guide(pixels: Tensor) -> Tensor:
    """The image at the size of the logits."""
    sides = [pixels.shape[n] // PATCH * CELLS for n in (2, 3)]
    return interpolate(pixels, sides, mode="bilinear")


def _layer(inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, 1, groups, False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _enlarged(values: Tensor, factor: int) -> Tensor:
    return interpolate(values, scale_factor=factor, mode="bilinear")


class Head(nn.Module):
    """Patches say what is there, and the image's edges say where it ends."""

    def __init__(self, classes: int, token: int) -> None:
        """`token` is the number of channels in the backbone."""
        super().__init__()
        self.project = _layer(token * len(_LAYERS), _COARSE, 1)
        self.context = nn.Sequential(
            _layer(_COARSE, _COARSE, 3, groups=_COARSE), _layer(_COARSE, _COARSE, 1)
        )
        self.dropout = nn.Dropout2d(0.15)
        self.coarse, self.hand_down = nn.Conv2d(_COARSE, classes, 1), nn.Conv2d(_COARSE, _FINE, 1)
        self.edges = nn.Sequential(_layer(3, _GUIDE, 4, 2), _layer(_GUIDE, _GUIDE, 3))
        self.refine = nn.Sequential(
            _layer(_FINE + _GUIDE, _FINE, 3), _layer(_FINE, _FINE, 3), nn.Conv2d(_FINE, classes, 1)
        )

    def forward(self, features: Tensor, image: Tensor) -> Tensor:
        """Logits at half the size of `image`, which is from `guide`."""
        hidden = self.project(features)
        hidden = self.dropout(hidden + self.context(hidden))
        both = torch.cat([_enlarged(self.hand_down(hidden), CELLS // 2), self.edges(image)], 1)
        logits: Tensor = _enlarged(self.coarse(hidden), CELLS // 2) + self.refine(both)
        return logits


class Segmenter(nn.Module):
    def __init__(self, backbone: Backbone, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, pixels: Tensor) -> Tensor:
        return _enlarged(self.head(self.backbone(pixels), guide(pixels)), 2)
