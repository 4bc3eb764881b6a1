"""UPerNet for images of any aspect, in operators that ONNX has."""

from typing import Any

import torch
from torch import Tensor, nn


class _Pooling(nn.Module):
    """Adaptive average pooling as two matrix products: ONNX has it only where the bins divide."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self._bins = bins

    def forward(self, values: Tensor) -> Tensor:
        rows, columns = (self._shares(values, values.shape[axis]) for axis in (2, 3))
        return rows @ values @ columns.T

    def _shares(self, values: Tensor, side: int) -> Tensor:
        starts = torch.arange(self._bins, device=values.device)[:, None] * side
        places = torch.arange(side, device=values.device) * self._bins
        overlaps = ((places + self._bins > starts) & (places < starts + side)).float()
        return overlaps / overlaps.sum(1, keepdim=True)


def make_exportable(model: Any) -> None:
    model.auxiliary_head = None  # Only training has a use for it.
    pyramid = model.decode_head.psp_modules
    for block, bins in zip(pyramid.blocks, pyramid.pool_scales, strict=True):
        block.layers[0] = _Pooling(bins)
        block.add_module("0", block.layers[0])
