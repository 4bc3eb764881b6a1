"""A card's network on one back end: images in, priors or labels out."""

from dataclasses import dataclass, replace
from queue import SimpleQueue
from threading import Lock
from typing import Literal

import numpy as np

from depth_perception.arrays import Bytes
from depth_perception.config import ModelConfig
from depth_perception.inference.backends import INVERSE_DEPTH, LABELS, SKY, Lane, Outputs
from depth_perception.inference.card import Card
from depth_perception.inference.engines import failure, load_engine
from depth_perception.inference.framing import Framing, resized
from depth_perception.inference.prior import Prior
from depth_perception.inference.verify import Verdict

_KINDS: dict[str, Literal["metric", "relative", "disparity"]] = {
    "disparity": "disparity",
    "relative_depth": "relative",
    "metric": "metric",
    "canonical": "metric",
}


@dataclass(frozen=True)
class Engine:
    framing: Framing
    verdict: Verdict
    idle: SimpleQueue[Lane]

    def __call__(self, rgb: Bytes) -> Outputs:
        lane = self.idle.get()
        try:
            return lane(rgb)
        finally:
            self.idle.put(lane)


class CardNetwork:
    """A `Network`. On a GPU, calls from two threads overlap their copies and their compute."""

    def __init__(self, card: Card, config: ModelConfig) -> None:
        """`config` names a back end, not `auto`."""
        self.card = card
        self.legend = card.labels.legend if card.labels else None
        self._config = config
        self._engine: Engine | None = None
        self._preparing = Lock()

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def backend(self) -> str:
        engine = self._engine
        return f"{self._config.backend} {engine.verdict.precision}" if engine else ""

    def prepare(self, height: int, width: int) -> None:
        self.engine(height, width)

    def engine(self, height: int, width: int) -> Engine:
        framing = Framing.of(self.card.size, height, width)
        if self._config.backend == "openvino":
            # OpenCV resizes faster on a CPU, and one engine then serves many cameras.
            framing = replace(framing, image=framing.content)
        with self._preparing:
            if self._engine is None or self._engine.framing != framing:
                self._engine = None  # Frees its memory first.
                self._engine = self._load(framing)
            return self._engine

    def __call__(self, rgb: Bytes, focal_px: float) -> Prior:
        outputs = self.outputs(rgb)
        inverse_depth = outputs[INVERSE_DEPTH][0, 0]
        if canonical_px := self.card.canonical_focal_px:
            zoom = Framing.of(self.card.size, *rgb.shape[:2]).zoom
            inverse_depth *= canonical_px / (focal_px * zoom)
        sky = outputs[SKY][0, 0] if SKY in outputs else None
        labels = outputs[LABELS][0, 0].astype(np.uint8) if LABELS in outputs else None
        return Prior(inverse_depth, _KINDS[self.card.output], sky, labels, self.legend)

    def segment(self, rgb: Bytes) -> Bytes:
        """Indices into `legend` over the whole image, at a resolution of the network's own."""
        return np.asarray(self.outputs(rgb)[LABELS][0, 0], np.uint8)

    def outputs(self, rgb: Bytes) -> Outputs:
        if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            raise ValueError(f"expected (height, width, 3) uint8, not {rgb.shape} {rgb.dtype}")
        height, width = rgb.shape[:2]
        engine = self.engine(height, width)
        if engine.framing.image != (height, width):
            rgb = resized(rgb, engine.framing.image)
        try:
            return engine(rgb)
        except RuntimeError as error:
            raise failure(self._config.backend, self.name, error) from error

    def _load(self, framing: Framing) -> Engine:
        try:
            if self._config.backend == "torch":
                from depth_perception.inference.backends.torch import load_module

                lanes, verdict = load_module(self.card, framing, self._config.precision)
            else:
                lanes, verdict = load_engine(self.card, framing, self._config)
        except (RuntimeError, ImportError, OSError) as error:
            raise failure(self._config.backend, self.name, error) from error
        idle: SimpleQueue[Lane] = SimpleQueue()
        for lane in lanes:
            idle.put(lane)
        return Engine(framing, verdict, idle)
