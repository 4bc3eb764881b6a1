"""What the transforms, the IMU and a rangefinder say of the camera's place above the ground."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import Config
from depth_perception.geometry.transforms import (
    SECOND_NS,
    TIME_JUMP_NS,
    NoTransformError,
    TransformBuffer,
)
from depth_perception.sensors.gravity import Gravity
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range

_FOOTPRINT = "base_footprint"  # REP 120's frame on the ground.
_LEAST_HEIGHT_M = 0.25  # A camera that is lower than this says that the frame is not on the ground.
_STEEPEST_RAD = np.radians(35)
_RANGE_GAP_NS = SECOND_NS // 8


@dataclass(frozen=True)
class Beam:
    """A rangefinder's reading, in the camera's frame."""

    end_m: Floats  # (3,)
    direction: Floats  # (3,)
    cone_rad: float


@dataclass(frozen=True)
class Mount:
    """At the time of one image. None is unknown."""

    up: Floats | None = None  # (3,) the normal of the ground, in the camera's frame
    height_m: float | None = None  # Of the camera above the ground; never for a craft that flies
    beam: Beam | None = None


class Mounting:
    def __init__(
        self, config: Config, transforms: TransformBuffer, gravity: Gravity, problems: Problems
    ) -> None:
        self._config, self._transforms = config, transforms
        self._gravity, self._problems = gravity, problems
        self._ranges: deque[Range] = deque(maxlen=500)

    def add(self, reading: Range) -> None:
        if self._ranges and reading.stamp_ns < self._ranges[-1].stamp_ns - TIME_JUMP_NS:
            self._ranges.clear()
        self._ranges.append(reading)

    def at(self, camera: str, stamp_ns: int, odom_from_camera: Floats | None) -> Mount:
        """`odom_from_camera` is None where there is no odometry."""
        beam = self._beam(camera, stamp_ns)
        up = None if odom_from_camera is None else odom_from_camera[2, :3]
        measured = self._gravity.up(camera, stamp_ns) if up is None else None
        if measured and not measured.jolted:
            up = measured.direction / np.linalg.norm(measured.direction)
        if self._config.vehicle.flies:
            return Mount(up, None, beam)
        height_m = self._config.camera.height_m
        for frame in (_FOOTPRINT, self._config.frames.base):
            if frame != camera and self._transforms.connected(frame, camera):
                *normal, above_m = self._transforms.lookup(frame, camera, stamp_ns)[2]
                # On a slope, the ground ahead lies as the wheels do, and not level.
                if up is None or up @ normal > np.cos(_STEEPEST_RAD):
                    up = np.array(normal)
                    height_m = height_m or (above_m if above_m >= _LEAST_HEIGHT_M else 0)
                break
        if height_m and up is None and not measured:
            base = self._config.frames.base
            self._problems.add("camera.height_m unused", f"it needs an IMU, odometry or '{base}'")
        return Mount(up, float(height_m) or None, beam)

    def _beam(self, camera: str, stamp_ns: int) -> Beam | None:
        reading = min(self._ranges, key=lambda r: abs(r.stamp_ns - stamp_ns), default=None)
        if reading is None or abs(reading.stamp_ns - stamp_ns) > _RANGE_GAP_NS:
            return None
        try:
            pose = self._transforms.lookup(camera, reading.frame, reading.stamp_ns)
        except NoTransformError as error:
            self._problems.add("range dropped", error)
            return None
        return Beam(pose[:3, 3] + reading.range_m * pose[:3, 0], pose[:3, 0], reading.cone_rad)
