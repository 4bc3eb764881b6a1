"""TFMessage, Odometry and Imu to poses and gravity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.errors import BadMessageError
from depth_perception.geometry.poses import from_quaternion
from depth_perception.geometry.transforms import Transform
from depth_perception.sensors.headers import frame_name, stamp_ns

_FURTHEST_M = 1e9


@dataclass(frozen=True)
class Odometry:
    link: Transform


@dataclass(frozen=True)
class Imu:
    stamp_ns: int
    frame: str
    force: Floats  # (3,) what the accelerometer reads, in m/s^2 or in g: upwards when at rest
    up: Floats | None  # (3,) the z of its attitude filter's world, if it has one; down in NED
    turning_rad_s: Floats | None = None  # (3,)


def decode_transforms(message: Any, *, static: bool) -> list[Transform]:
    return [
        _link(item, item.transform.translation, item.transform.rotation, static)
        for item in message.transforms
    ]


def decode_odometry(message: Any) -> Odometry:
    pose = message.pose.pose
    return Odometry(_link(message, pose.position, pose.orientation, static=False))


def decode_imu(message: Any) -> Imu:
    force, attitude = xyz(message.linear_acceleration), _xyzw(message.orientation)
    if not np.isfinite(force).all():
        raise BadMessageError("the IMU's acceleration is not finite")
    # Drivers without a filter send zeros or the identity, and often do not mark it.
    filtered = (
        message.orientation_covariance[0] != -1
        and attitude[:3].any()
        and abs(np.linalg.norm(attitude) - 1) < 0.01
    )
    up = from_quaternion(attitude)[2, :3] if filtered else None
    turning = xyz(message.angular_velocity)
    measured = message.angular_velocity_covariance[0] != -1 and 0 < np.abs(turning).max() < np.inf
    frame = frame_name(message.header.frame_id)
    return Imu(stamp_ns(message.header), frame, force, up, turning if measured else None)


def xyz(vector: Any) -> Floats:
    return np.array([vector.x, vector.y, vector.z])


def _xyzw(rotation: Any) -> Floats:
    return np.array([rotation.x, rotation.y, rotation.z, rotation.w])


def _link(message: Any, position: Any, rotation: Any, static: bool) -> Transform:
    parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
    position_m, xyzw = xyz(position), _xyzw(rotation)
    if not (np.abs(position_m).max() < _FURTHEST_M and 0.5 < np.linalg.norm(xyzw) < 2):
        raise BadMessageError(f"the pose of '{child}' in '{parent}' is not a valid pose")
    pose = from_quaternion(xyzw, position_m)
    return Transform(stamp_ns(message.header), parent, child, pose, static)
