"""A driver that sends its last cloud again and again, under new stamps."""

from dataclasses import dataclass

import numpy as np

from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.frames import PlacedSweep
from depth_perception.sensors.problems import Problems

LIDAR_FROZEN = "LiDAR frozen"
_MOVED_M, _FLAT_M = 0.5, 0.001
_LIVE_CLOUDS = 10
_RESENT_NS = SECOND_NS // 4  # A driver may publish faster than its LiDAR scans.


def _is_same(first: Sweep, sweep: Sweep) -> bool:
    return len(sweep.points_m) >= 4 and np.array_equal(first.points_m, sweep.points_m)


class Repeats:
    def __init__(self) -> None:
        self._firsts: dict[str, PlacedSweep] = {}  # By LiDAR: the first to bear its latest cloud

    def is_frozen(self, placed: PlacedSweep) -> bool:
        """Whether the very same points came from somewhere else."""
        first = self._firsts.get(placed.sensor)
        if not first or not _is_same(first.sweep, placed.sweep):
            self._firsts[placed.sensor] = placed
            return False
        if first.pose.epoch != placed.pose.epoch:
            self._firsts[placed.sensor] = first = placed
        if np.linalg.norm(placed.origin_m - first.origin_m) <= _MOVED_M:
            return False
        # A simulator's empty plane does look the same from everywhere.
        return bool(np.linalg.eigvalsh(np.cov(placed.sweep.points_m.T))[0] > _FLAT_M**2)


@dataclass(frozen=True)
class _Cloud:
    first: Sweep
    number: int


class Copies:
    """For a rig with no pose but the LiDAR's own, by which a frozen LiDAR seems to stand still.

    Real clouds differ by their noise. A LiDAR whose cloud has hardly ever changed is simulated.
    """

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._latest: dict[tuple[int, str], _Cloud] = {}

    def is_copy(self, sweep: Sweep) -> bool:
        latest = self._latest.get(sweep.sensor)
        if not latest or not _is_same(latest.first, sweep):
            self._latest[sweep.sensor] = _Cloud(sweep, latest.number + 1 if latest else 1)
            return False
        if latest.number < _LIVE_CLOUDS:
            return False
        if abs(sweep.stamp_ns - latest.first.stamp_ns) > _RESENT_NS:
            self._problems.add(LIDAR_FROZEN, f"'{sweep.frame}' repeats one cloud")
        return True
