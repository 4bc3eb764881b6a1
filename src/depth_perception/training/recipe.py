"""How much to train a network, and on what."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Far above the seeds that people type, so that no benchmark or test meets a world trained on.
FIRST_WORLD = 2**32


@dataclass(frozen=True)
class Recipe:
    """For the fusion network."""

    steps: int
    scenes: int  # Generated ones. In adapting, they keep alive what the bags do not show.
    drives: int  # Of the simulator
    rate: float
    seed: int = 0
    bags: Sequence[Path] = ()
    frames: int = 200  # The most to take from each bag


AFRESH = Recipe(steps=30_000, scenes=2600, drives=8, rate=6e-3)
ADAPTING = Recipe(steps=4000, scenes=100, drives=0, rate=1.5e-3)


@dataclass(frozen=True)
class DepthRecipe:
    """For the compact network."""

    steps: int
    rate: float
    start: str  # A model, or "none"
    inputs: Literal["rgb", "labels", "edges"] | None = None  # None keeps those of `start`
    seed: int = 0
    worlds: int = 270  # Of the simulator, if there are no `sources`
    sources: Sequence[Path] = ()
    frames: int = 1000  # The most to take from each source
    teacher: str = "none"


SIMULATED = DepthRecipe(steps=12_000, rate=8e-3, start="none", inputs="edges")
ON_SITE = DepthRecipe(steps=2000, rate=4e-3, start="compact")
