"""A few seconds of what a rig sends, from a bag or live."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depth_perception.config import Config
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.topics import Input

SENSORS = ("image", "lidar")
_LONGEST_NS = 6 * SECOND_NS
_FEWEST, _MOST = 4, 120  # Messages of one sensor in a stretch


@dataclass
class Topic:
    type: str
    qos: str = ""  # Empty if unknown
    count: int | None = None  # None if nobody counted
    rate_hz: float | None = None


@dataclass(frozen=True)
class Heard:
    input: Input
    time_ns: int  # When it arrived, or was recorded
    message: Callable[[], Any]  # It may raise BadMessageError


class Source(ABC):
    def __init__(self, path: Path | None) -> None:
        self.path = path  # None is the live graph.
        self.is_rig = True  # Whether there is anything to run on
        self.stretch_count = 1
        self.topics: dict[str, Topic] = {}
        self.damage: Mapping[str, str] = {}  # By file
        self.late_ns: Mapping[str, int] = {}  # By key: recorded so long after the other inputs
        self.refusal = ""  # What `run` has against its clocks

    @abstractmethod
    def stretches(self, inputs: Mapping[str, Input], config: Config) -> Iterator[list[Heard]]:
        """Each has no break, and holds the calibration if there is any."""


def qos_text(*, best_effort: bool, latched: bool) -> str:
    return ("best effort" if best_effort else "reliable") + (", latched" if latched else "")


class Stretch:
    """It lasts `least_ns`, and longer for a slow sensor, but its memory is bounded."""

    def __init__(self, inputs: Mapping[str, Input], least_ns: int) -> None:
        self._least_ns = least_ns
        self._counts = Counter({it.topic: 0 for it in inputs.values() if it.role in SENSORS})
        self.heard: list[Heard] = []

    def add(self, heard: Heard) -> None:
        self.heard.append(heard)
        if heard.input.role in SENSORS:
            self._counts[heard.input.topic] += 1

    def is_full(self, elapsed_ns: int) -> bool:
        counts = self._counts.values()
        enough = elapsed_ns > self._least_ns and min(counts, default=_FEWEST) >= _FEWEST
        return enough or elapsed_ns > _LONGEST_NS or max(counts, default=0) >= _MOST
