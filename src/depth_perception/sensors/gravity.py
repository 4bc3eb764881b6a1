"""Which way is up, by the IMU."""

from collections import deque
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from depth_perception.arrays import Floats, Integers
from depth_perception.geometry.poses import from_rotation_vector
from depth_perception.geometry.transforms import SECOND_NS, TIME_JUMP_NS, TransformBuffer
from depth_perception.sensors.motion import Imu

GRAVITY_M_S2 = 9.81
_WINDOW_NS = SECOND_NS // 8
_JOLT_G = 0.05
_MOST_G = 3.0  # A greater reading is in m/s^2.
_stamp = attrgetter("stamp_ns")


@dataclass(frozen=True)
class Up:
    direction: Floats  # (3,), about unit length
    accelerated: bool  # It is the accelerometer's reading in g, with the vehicle's own part in it
    jolted: bool = False  # That part is large, as on a bump


@dataclass(frozen=True)
class Readings:
    """N samples in order of time. Vectors are (N, 3); None if the IMU does not measure them."""

    stamps_ns: Integers
    position_m: Floats  # (3,) of the IMU
    force_g: Floats | None  # Nor if its driver takes gravity out
    up: Floats | None
    turning_rad_s: Floats | None


class Gravity:
    def __init__(self, transforms: TransformBuffer) -> None:
        self._transforms = transforms
        self._samples: deque[Imu] = deque(maxlen=2000)
        self._weight: Floats = np.zeros(3)  # The mean force; along z if there is an attitude

    def add(self, sample: Imu) -> None:
        if self._samples and sample.stamp_ns < self._samples[-1].stamp_ns - TIME_JUMP_NS:
            self._samples.clear()
        self._samples.append(sample)
        force = sample.force if sample.up is None else np.array([0, 0, sample.force @ sample.up])
        self._weight += (force - self._weight) / len(self._samples)

    def readings(self, frame: str, start_ns: int, end_ns: int) -> Readings | None:
        """In `frame`; None without a reading in that time or a transform to the IMU."""
        near = sorted((s for s in self._samples if start_ns <= s.stamp_ns <= end_ns), key=_stamp)
        if not near or not self._transforms.connected(frame, near[0].frame):
            return None
        frame_from_imu = self._transforms.lookup(
            frame, near[0].frame, near[len(near) // 2].stamp_ns
        )

        def turned(vectors: list[Floats | None]) -> Floats | None:
            whole = all(vector is not None for vector in vectors)
            return np.array(vectors) @ frame_from_imu[:3, :3].T if whole else None

        force = np.array([sample.force for sample in near]) @ frame_from_imu[:3, :3].T
        size = np.linalg.norm(self._weight)
        weighs = abs(size - 1) < 0.3 or size > _MOST_G
        up = turned([sample.up for sample in near])
        if up is not None and weighs and self._weight[2] < 0:  # Its world has z down.
            up = -up
        return Readings(
            stamps_ns=np.array([sample.stamp_ns for sample in near]),
            position_m=frame_from_imu[:3, 3],
            force_g=force / (1 if size < _MOST_G else GRAVITY_M_S2) if weighs else None,
            up=up,
            turning_rad_s=turned([sample.turning_rad_s for sample in near]),
        )

    def up(self, frame: str, stamp_ns: int) -> Up | None:
        """In `frame`; None without a reading near that time."""
        near = self.readings(frame, stamp_ns - _WINDOW_NS, stamp_ns + _WINDOW_NS)
        if near is None:
            return None
        if near.up is not None:
            return Up(near.up[np.abs(near.stamps_ns - stamp_ns).argmin()], accelerated=False)
        if near.force_g is None:
            return None
        force_g = near.force_g.mean(axis=0)
        size_g = float(np.linalg.norm(force_g))
        return Up(force_g, True, jolted=abs(size_g - 1) > _JOLT_G) if size_g > 0.1 else None


def levelling(up: Floats, share: float = 1.0) -> Floats:
    """The 3x3 rotation that takes `up` this share of the shortest way to the z axis."""
    axis = np.array([up[1], -up[0], 0.0])
    sine = float(np.linalg.norm(axis))
    axis = axis / sine if sine > 1e-12 else np.array([1.0, 0, 0])
    return from_rotation_vector(axis * share * np.arctan2(sine, up[2]))
