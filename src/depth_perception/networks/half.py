"""Mixed precision that a CUDA graph can capture."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class HalfPrecision(nn.Module):
    """Autocast keeps normalisation and reductions in FP32. It changes `network`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        # A graph cannot use autocast's cache, and would convert these for every frame.
        for module in network.modules():
            if isinstance(module, nn.Linear):
                module.half()

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, torch.float16, cache_enabled=False):
            depth: Tensor = self.network(pixels)
        return depth.float()


def bfloat16_if_native(device: torch.device) -> torch.autocast:
    """For training. Where the hardware has no bf16, it is emulated and many times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def in_fp32(tensors: list[Tensor]) -> Iterator[list[Tensor]]:
    """Suspend mixed precision, for a head whose values come near the limit of FP16."""
    with torch.autocast(tensors[0].device.type, enabled=False):
        yield [tensor.float() for tensor in tensors]
