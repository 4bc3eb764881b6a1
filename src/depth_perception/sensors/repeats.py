"""A driver that sends its last cloud again and again, under new stamps."""

import numpy as np

from depth_perception.sensors.frames import PlacedSweep

LIDAR_FROZEN = "LiDAR frozen"
_MOVED_M, _FLAT_M = 0.5, 0.001


class Repeats:
    def __init__(self) -> None:
        self._firsts: dict[str, PlacedSweep] = {}  # By LiDAR: the first to bear its latest cloud

    def is_frozen(self, placed: PlacedSweep) -> bool:
        """Whether the very same points came from somewhere else."""
        first, points_m = self._firsts.get(placed.sensor), placed.sweep.points_m
        if not first or len(points_m) < 4 or not np.array_equal(first.sweep.points_m, points_m):
            self._firsts[placed.sensor] = placed
            return False
        if first.pose.epoch != placed.pose.epoch:
            self._firsts[placed.sensor] = first = placed
        if np.linalg.norm(placed.origin_m - first.origin_m) <= _MOVED_M:
            return False
        # A simulator's empty plane does look the same from everywhere.
        return bool(np.linalg.eigvalsh(np.cov(points_m.T))[0] > _FLAT_M**2)
