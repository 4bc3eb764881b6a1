"""Fitting the segmenter's head to features that the frozen backbone has computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_perception.arrays import Floats
from depth_perception.networks.half import bfloat16_if_native
from depth_perception.networks.segmenter import CELLS, Head
from depth_perception.semantics.classes import UNLABELLED

_BATCH, _CROP = 16, 14  # Crops, and patches to their side
_RATE, _DECAY = 6e-3, 0.15
_LOGITS = CELLS // 2  # To a patch's side
_RARE_SHARE = 0.5  # Of the crops: they lie around a class drawn evenly, not around a pixel.


@dataclass(frozen=True)
class Encoded:
    """One view of a labelled image, each part (rows, columns, ...); the first two are bf16."""

    features: Tensor  # By patch
    image: Tensor  # From `guide`
    labels: Tensor  # uint8, at the size of the logits


class HeadFit:
    def __init__(self, head: Head, pixels: Floats, steps: int, device: torch.device) -> None:
        """`pixels` counts each class in the training labels."""
        self._head, self._device = head.to(device, memory_format=torch.channels_last), device  # type: ignore[call-overload]
        weights = (pixels / pixels.sum() + 0.01) ** -0.25
        self._weights = torch.tensor(weights, dtype=torch.float32, device=device)
        self._adam = torch.optim.AdamW(head.parameters(), weight_decay=_DECAY, fused=True)
        self._steps, self._step = steps, 0

    def on(
        self, views: Sequence[Encoded], steps: int, random: np.random.Generator
    ) -> Iterator[int]:
        """Descend, and tell after each step how many have been taken in all."""
        crops = _Crops(views, len(self._weights), random)
        self._head.train()
        for _ in range(steps):
            self._step += 1
            done = self._step / (self._steps + 1)
            self._adam.param_groups[0]["lr"] = _RATE * min(done / 0.05, 1, (1 - done) / 0.7)
            features, image, labels = (part.to(self._device) for part in crops.batch())
            with bfloat16_if_native(self._device):
                if not torch.is_autocast_enabled(self._device.type):
                    features, image = features.float(), image.float()
                logits = self._head(features.permute(0, 3, 1, 2), image.permute(0, 3, 1, 2))
            self._adam.zero_grad()
            self._loss(logits.float().contiguous(), labels.long()).backward()  # type: ignore[no-untyped-call]
            self._adam.step()
            yield self._step

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Cross entropy, and a soft IoU that makes a small class count as much as a large one."""
        log_shares = logits.log_softmax(1)
        entropy = functional.nll_loss(log_shares, labels, self._weights, ignore_index=UNLABELLED)
        known, classes = (labels != UNLABELLED)[:, None], len(self._weights)
        shares, true = log_shares.exp() * known, labels[:, None] * known
        none = torch.zeros(classes, device=logits.device)
        both = none.index_add(0, true.flatten(), shares.gather(1, true).flatten())
        held = none.index_add(0, true.flatten(), known.flatten().float())
        iou = both / (held + shares.sum((0, 2, 3)) - both + 1)
        return entropy + 1 - iou[held > 0].mean()


class _Crops:
    """Each holds a labelled pixel, however sparse the labels are."""

    def __init__(self, views: Sequence[Encoded], classes: int, random: np.random.Generator) -> None:
        self._views, self._random = views, random
        self._sides = np.min([(_CROP, _CROP), *(view.features.shape[:2] for view in views)], axis=0)
        counts = np.array(
            [np.bincount(view.labels.numpy().ravel(), minlength=256) for view in views]
        )
        counts = counts[:, :classes]
        even = np.sqrt(counts) / np.sqrt(counts).sum(axis=0).clip(1)
        self._chances = _RARE_SHARE * even / even.sum() + (1 - _RARE_SHARE) * counts / counts.sum()

    def batch(self) -> list[Tensor]:
        drawn = self._random.choice(self._chances.size, _BATCH, p=self._chances.ravel())
        crops = [self._crop(*divmod(int(n), self._chances.shape[1])) for n in drawn]
        return [torch.stack(part) for part in zip(*crops, strict=True)]

    def _crop(self, number: int, label: int) -> list[Tensor]:
        view, sides = self._views[number], self._sides
        patch = self._random.choice(np.argwhere(view.labels.numpy() == label)) // _LOGITS
        corner = np.clip(patch - self._random.integers(sides), 0, view.features.shape[:2] - sides)
        (top, left), (bottom, right) = corner, corner + sides
        parts = ((view.features, 1), (view.image, CELLS), (view.labels, _LOGITS))
        return [part[top * n : bottom * n, left * n : right * n] for part, n in parts]
