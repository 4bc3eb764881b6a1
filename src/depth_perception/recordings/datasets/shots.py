"""What each data set's reader gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from depth_perception.arrays import Floats, Integers
from depth_perception.config.size_limits import check_points
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import pose
from depth_perception.recordings.annotation import Annotation
from depth_perception.recordings.array_files import reading


@dataclass(frozen=True)
class Sensors:
    """All that goes with an image. `body` is any frame that is fixed to the vehicle."""

    camera: Camera
    body_from_camera: Floats = field(default_factory=lambda: np.eye(4))
    body_from_lidar: Floats = field(default_factory=lambda: np.eye(4))
    points_m: Floats | None = None  # (N, 3), in the LiDAR's frame at the time of the image
    ring: Integers | None = None
    odom_from_body: Floats | None = None


@dataclass(frozen=True)
class Shot:
    image: Path
    time_s: float
    sensors: Callable[[int, int], Sensors]  # Given the image's width and height
    annotation: Callable[[], Annotation] | None = None  # None: the LiDAR is the truth
    alias: str = ""  # Another name that predictions for it may have


@dataclass(frozen=True)
class Clip:
    name: str
    shots: list[Shot]
    has_lidar: bool = False
    has_poses: bool = False
    body_on_ground: bool = False
    reads: tuple[Path, ...] = ()  # What may lie outside the folder that was given


def read_points_m(path: Path) -> Floats:
    """(N, 3) from float32 x, y, z and intensity."""
    with reading(path):
        check_points(path.stat().st_size // 16)
        return np.fromfile(path, "<f4").reshape(-1, 4)[:, :3]


def split_projection(projection: Floats, width: int, height: int) -> tuple[Camera, Floats]:
    """KITTI's P holds a camera, and `camera_from_rectified`."""
    offset_m = np.linalg.solve(projection[:3, :3], projection[:3, 3])
    return Camera.from_matrix(width, height, projection), pose(np.eye(3), offset_m)
