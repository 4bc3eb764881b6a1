"""Turns by the gyroscope, which may be in degrees or mounted otherwise than it is said to be."""

from math import radians

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.gravity import Readings

_GAP_NS = SECOND_NS // 30  # A slower gyroscope misses the bumps that it is wanted for.
_LARGE_RAD = radians(2)  # Registration gets over a lesser error.


def turned_rad(imu: Readings | None, start_ns: int, end_ns: int) -> Floats | None:
    """A rotation vector; None unless the readings cover that time."""
    if not imu or imu.turning_rad_s is None:
        return None
    times_s = (imu.stamps_ns - start_ns) / SECOND_NS
    between_s = np.linspace(0, (end_ns - start_ns) / SECOND_NS, 20)
    if np.abs(times_s - between_s[:, None]).min(axis=1).max() * SECOND_NS >= _GAP_NS:
        return None
    rates = [np.interp(between_s, times_s, axis).mean() for axis in imu.turning_rad_s.T]
    return np.asarray(np.array(rates) * between_s[-1])


class GyroTrial:
    """It is believed in a large turn only once one has been measured without it."""

    def __init__(self) -> None:
        self._passed = False
        self.failures = 0

    def believes(self, told_rad: Floats | None) -> bool:
        return self._passed or not (self.failures or _is_large(told_rad))

    def judge(self, told_rad: Floats | None, measured_rad: Floats) -> None:
        if not self._passed and told_rad is not None and _is_large(told_rad):
            self._passed = bool(measured_rad @ told_rad > told_rad @ told_rad / 2)
            self.failures = 0 if self._passed else self.failures + 1


def _is_large(turn_rad: Floats | None) -> bool:
    return turn_rad is not None and bool(np.linalg.norm(turn_rad) > _LARGE_RAD)
