"""Gradient descent on the fusion network, in a form that can be saved and taken up again."""

from typing import Any

import torch

from depth_perception.networks.fusion import FusionNetwork
from depth_perception.training.examples import Examples

_BATCH = 1024
_WARM_UP_STEPS = 100
_WITHIN_TWO_SIGMA = 0.955
_SIGMA_WEIGHT = 0.03
_LOG_SHARE = 0.03


def rate_share(step: int, steps: int) -> float:
    """Of the full learning rate: it warms up, holds, and falls to nothing."""
    return min((step + 1) / _WARM_UP_STEPS, 1, 1.5 * (1 - step / steps))


def loss(network: FusionNetwork, batch: list[torch.Tensor]) -> torch.Tensor:
    """Of the fields of `Examples`: the error, and a quantile loss that calibrates sigma."""
    features, target, solid, weight = batch
    log_inverse, log_two_sigma = network.logarithms(features.float())
    too_far = (target - log_inverse).clamp(-3, 3)
    # Relative error forgives what is much too near; the logarithm keeps that in check.
    relative = too_far.clamp(max=2).expm1().abs()
    depth = (1 - _LOG_SHARE) * relative + _LOG_SHARE * too_far.abs()
    excess = (-too_far.detach()).expm1().abs().clamp(0.002, 2).log() - log_two_sigma
    sigma = torch.maximum(_WITHIN_TWO_SIGMA * excess, (_WITHIN_TWO_SIGMA - 1) * excess)
    return (weight * (depth * solid + _SIGMA_WEIGHT * sigma)).mean()


def abs_rel(network: FusionNetwork, examples: Examples) -> float:
    features, target, _, weight = map(torch.from_numpy, examples)
    with torch.no_grad():
        error = (target - network.logarithms(features.float())[0]).expm1().abs()
    return float((error * weight).sum() / weight.sum())


class Optimiser:
    def __init__(self, network: FusionNetwork, steps: int, rate: float, seed: int) -> None:
        self.network, self.step = network, 0
        self._steps, self._rate = steps, rate
        self._random = torch.Generator().manual_seed(seed)
        self._adam = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.99), weight_decay=0.02, fused=True
        )

    def advance(self, examples: Examples) -> None:
        self._adam.param_groups[0]["lr"] = self._rate * rate_share(self.step, self._steps)
        chosen = torch.randint(len(examples.target), (_BATCH,), generator=self._random)
        batch = [torch.from_numpy(field).index_select(0, chosen) for field in examples]
        self._adam.zero_grad()
        loss(self.network, batch).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.1, foreach=True)
        self._adam.step()
        self.step += 1

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "network": self.network.state_dict(),
            "adam": self._adam.state_dict(),
            "random": self._random.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        self._adam.load_state_dict(state["adam"])
        self._random.set_state(state["random"])
