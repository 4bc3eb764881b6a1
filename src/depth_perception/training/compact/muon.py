"""The Muon optimiser, which torch has only from 2.9 and only for two-dimensional weights."""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _DECAY = 0.9, 0.05


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, with the size that Adam's step has at this rate."""

    def __init__(self, weights: Iterable[torch.Tensor], precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in (each for each in group["params"] if each.grad is not None):
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            direction = _orthogonalised(ahead.flatten(1).to(self._precision))
            weight.mul_(1 - group["lr"] * _DECAY)
            size = 0.2 * group["lr"] * max(direction.shape) ** 0.5
            weight.sub_(direction.view(weight.shape), alpha=size)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz steps that bring every singular value near 1."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        factor = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrix = matrix.addmm(factor, matrix, beta=3.4445)
    return matrix
