"""The built-in network: a light U-Net segmenter that feeds a light FCRN.

Images are (batch, 3, height, width), with even sides and colours from -1 to 1.
"""

from itertools import pairwise
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

Inputs = Literal["rgb", "labels", "edges"]
"""What the FCRN is given: the image, the image and its class masks, or semantic edges alone."""
INPUTS: tuple[Inputs, ...] = get_args(Inputs)

CANONICAL_FOCAL_PX = 200.0
_TYPICAL_LOG_DEPTH = 2.5
_ROWS_PER_UNIT = 50


def _layer(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*_layer(width, width), *list(_layer(width, width))[:2])

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(features + self.branch(features))


class _Up(nn.Module):
    """Projects coarse features, enlarges them, and merges them with the encoder's."""

    def __init__(self, coarse: int, fine: int, side: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(coarse, fine, 1, bias=False)
        self.merge = _layer(fine, fine, side)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        larger = functional.interpolate(self.project(coarse), fine.shape[2:], mode="bilinear")
        merged: Tensor = self.merge(fine + larger)
        return merged


class _Hourglass(nn.Module):
    """From half an image's resolution down by halves, and up again."""

    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(
                _layer(fine, coarse, stride=2), *(_Residual(coarse) for _ in range(count))
            )
            for (fine, coarse), count in zip(pairwise(widths), blocks, strict=True)
        )
        self.scene = nn.Conv2d(widths[-1], widths[-1], 1)
        self.up = nn.ModuleList(_Up(coarse, fine, 3) for fine, coarse in pairwise(widths))

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        # Haze, light and the kind of scene bear on every pixel.
        merged: Tensor = features + self.scene(features.mean((2, 3), keepdim=True))
        for up in reversed(self.up):
            merged = up(merged, skips.pop())
        return merged


class Segmenter(nn.Sequential):
    """Gives class logits at half the image's resolution."""

    def __init__(self, classes: int) -> None:
        super().__init__(
            _layer(3, 16, 4, stride=2),
            _Hourglass((16, 32, 48, 64, 96), (0, 1, 1, 1)),
            nn.Conv2d(16, classes, 1),
        )


class Fcrn(nn.Module):
    """Gives (batch, height, width) log depth, as a camera of CANONICAL_FOCAL_PX would have it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem = _layer(channels, 16, 4, stride=2)
        self.per_row = nn.Parameter(torch.linspace(-0.5, 0.5, 16).view(1, -1, 1, 1))
        self.body = _Hourglass((16, 32, 64, 96, 128), (0, 1, 1, 1))
        self.head = nn.Conv2d(16, 4, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = self.stem(image)
        # The ground's depth follows the row. Rows count from the middle, which a crop keeps.
        rows = torch.arange(features.shape[2], device=image.device).float().view(1, 1, -1, 1)
        place = self.per_row * (rows - rows.mean()) / _ROWS_PER_UNIT
        features = self.body(features + place.to(features.dtype))
        # Half precision would turn depth into steps of 1%.
        with torch.autocast(image.device.type, enabled=False):
            quarters = self.head(features.float())
        return functional.pixel_shuffle(quarters, 2)[:, 0] + _TYPICAL_LOG_DEPTH


def semantic_edges(image: Tensor, masks: Tensor) -> Tensor:
    """The signed sum of both Sobel responses over all colours, times each class's mask."""
    both = image.new_tensor([[-2, -2, 0], [-2, 0, 2], [0, 2, 2]]).expand(1, 3, 3, 3)
    return functional.conv2d(functional.pad(image, (1, 1, 1, 1), "replicate"), both) * masks


class Compact(nn.Module):
    """Gives the FCRN's log depth and the segmenter's logits."""

    def __init__(self, inputs: Inputs, classes: int) -> None:
        super().__init__()
        self.inputs, self.classes = inputs, classes
        self.segmenter = Segmenter(classes)
        self.fcrn = Fcrn({"rgb": 3, "labels": 3 + classes, "edges": classes}[inputs])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.segmenter(image)
        return self.log_depth(image, logits), logits

    def log_depth(self, image: Tensor, logits: Tensor) -> Tensor:
        if self.inputs != "rgb":
            # Probabilities stand in for one-hot masks, which rounding would flip between engines.
            masks = functional.interpolate(logits.detach().softmax(1), scale_factor=2.0)
            image = image.to(masks.dtype)
            edges = self.inputs == "edges"
            image = semantic_edges(image, masks) if edges else torch.cat([image, masks], 1)
        log_depth: Tensor = self.fcrn(image)
        return log_depth
