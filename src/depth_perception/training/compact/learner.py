"""Gradient descent on the compact network, in a form that can be saved and taken up again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_perception.arrays import Bytes, Floats
from depth_perception.networks.compact import CANONICAL_FOCAL_PX, Compact
from depth_perception.networks.half import bfloat16_if_native
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact.augment import augmented
from depth_perception.training.compact.muon import Muon
from depth_perception.training.compact.views import View
from depth_perception.training.optimiser import rate_share

_BATCH = 6
_NEAR_M, _FAR_M = 80.0, 200.0
_FAR_WEIGHT, _TEACHER_WEIGHT = 0.15, 0.3


class Learner:
    """Without any labels in `views`, the segmenter stays as it is."""

    def __init__(
        self, network: Compact, views: Sequence[View], steps: int, rate: float, seed: int
    ) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.step, self.steps = 0, steps
        self._views, self._rate, self._seed = views, rate, seed
        self._labelled = any((view.labels != UNLABELLED).any() for view in views)
        with bfloat16_if_native(self.device):
            half = torch.is_autocast_enabled(self.device.type)
        weights = list(network.parameters())
        kernels = [each.ndim == 4 and each.shape[-1] == 3 for each in weights]
        self._optimisers = (
            Muon(
                (each for each, kernel in zip(weights, kernels, strict=True) if kernel),
                torch.bfloat16 if half else torch.float32,
            ),
            torch.optim.Adam(
                (each for each, kernel in zip(weights, kernels, strict=True) if not kernel),
                betas=(0.9, 0.99),
            ),
        )

    def advance(self) -> None:
        # Each step has a generator of its own, so a resumed training takes the same steps.
        random = np.random.default_rng([self._seed, self.step, 3])
        chosen = random.integers(len(self._views), size=_BATCH)
        loss = self._loss([augmented(random, self._views[index]) for index in chosen])
        self.network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._rate * rate_share(self.step, self.steps)
            optimiser.step()
        self.step += 1

    def _loss(self, batch: list[View]) -> Tensor:
        def stacked(arrays: Sequence[Any]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(self.device)

        self.network.train().segmenter.train(self._labelled)
        image = _normalised(stacked([view.rgb for view in batch]))
        with bfloat16_if_native(self.device):
            with torch.set_grad_enabled(self._labelled):
                logits = self.network.segmenter(image)
            log_depth = self.network.log_depth(image, logits)
        log_zoom = np.log([view.focal_px / CANONICAL_FOCAL_PX for view in batch], dtype=np.float32)
        log_depth = log_depth + stacked(list(log_zoom))[:, None, None]
        loss = depth_loss(log_depth, stacked([view.depth_m for view in batch]))
        if batch[0].taught_m is not None:
            taught_m = stacked([view.taught_m for view in batch])
            loss = loss + _TEACHER_WEIGHT * depth_loss(log_depth, taught_m)
        if self._labelled:
            # Each logit stands for four pixels, which take turns.
            row, column = divmod(self.step % 4, 2)
            labels = stacked([view.labels[row::2, column::2] for view in batch])
            loss = loss + label_loss(logits, labels)
        return loss

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


def depth_loss(log_depth: Tensor, true_m: Tensor) -> Tensor:
    """The mean error in log depth. Of the sky and the distance, it asks only that they be far."""
    true_m = true_m.float()
    weight = (true_m > 0) * torch.where(true_m > _NEAR_M, _FAR_WEIGHT, 1.0)
    too_far = log_depth - true_m.nan_to_num(1.0).clamp(0.1, _FAR_M).log()
    error = torch.where(true_m < _FAR_M, too_far.abs(), too_far.clamp(max=0).abs())
    return (weight * error).sum() / weight.sum().clamp(min=1)


def label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """1 - mean IoU, which attends to rare classes, and cross-entropy, which gets it started."""
    classes, labels = logits.shape[1], labels.flatten().long()
    known = labels != UNLABELLED
    labels = labels * known
    # With the classes first, the softmax runs along whole rows of pixels.
    by_class = logits.transpose(0, 1).reshape(classes, -1).float()
    log_share = functional.log_softmax(by_class, 0)
    log_right = log_share.gather(0, labels[None])[0]
    weight = known.float()
    true = torch.bincount(labels, weight, classes)
    both = true.new_zeros(classes).index_add(0, labels, log_right.exp() * weight)
    iou = both / (true + log_share.exp() @ weight - both + 1)
    present = true > 0
    entropy = -(log_right @ weight) / weight.sum().clamp(min=1)
    return entropy + ((1 - iou) * present).sum() / present.sum().clamp(min=1)


def predict(network: Compact, view: View) -> tuple[Floats, Bytes]:
    """Depth in metres and class ids, both of the view's size."""
    rgb = torch.from_numpy(view.rgb[None]).to(next(network.parameters()).device)
    with torch.no_grad():
        log_depth, logits = network.eval()(_normalised(rgb))
    labels = functional.interpolate(logits, rgb.shape[1:3], mode="bilinear")[0].max(0).indices
    depth_m = log_depth[0].exp() * view.focal_px / CANONICAL_FOCAL_PX
    return depth_m.cpu().numpy(), labels.byte().cpu().numpy()


def _normalised(rgb: Tensor) -> Tensor:
    return rgb.permute(0, 3, 1, 2) / 127.5 - 1
