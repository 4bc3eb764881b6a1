"""A program's own arrays, as the samples that a pipeline takes."""

from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.sensors.clouds import decode_sweep
from depth_perception.sensors.images import decode_picture
from depth_perception.sensors.topics import Sample

_CAMERA, _LIDAR = "camera_optical", "lidar"


@dataclass(frozen=True)
class ArrayRig:
    """Poses are (4, 4). The base frame has x forward and z up, and its origin on the ground."""

    config: Config
    camera: Camera
    base_from_camera: Floats  # Of the optical frame: x right, y down, z forward
    base_from_lidar: Floats | None = None

    def samples(
        self,
        stamp_ns: float,
        rgb: Bytes,
        points_m: Floats | None = None,
        odom_from_base: Floats | None = None,
    ) -> list[Sample]:
        """Of one moment. They hold copies, so the caller may use its buffers again.

        `rgb` is rectified. `points_m` is (N, 3) in the LiDAR's frame; further columns, and points
        that are NaN or zero, are left out.
        """
        if abs(stamp_ns - round(stamp_ns)) > 1e-3:
            raise PerceptionError(f"stamp_ns is {stamp_ns}; give whole nanoseconds")
        stamp_ns, frames, rgb = round(stamp_ns), self.config.frames, np.asarray(rgb)
        if not min(self.camera.fx, self.camera.fy) > 1:
            raise PerceptionError(f"the camera's fx and fy must be in pixels: {self.camera}")
        if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            raise PerceptionError(f"rgb is {rgb.shape} {rgb.dtype}, not (height, width, 3) uint8")
        samples: list[Sample] = [
            _link(stamp_ns, frames.base, _CAMERA, self.base_from_camera, static=True),
            Lens(self.camera, self.camera),
        ]
        if odom_from_base is not None:
            samples.append(_link(stamp_ns, frames.odom, frames.base, odom_from_base, static=False))
        if points_m is not None:
            if self.base_from_lidar is None:
                raise PerceptionError("points need the rig's base_from_lidar")
            points_m = np.asarray(points_m)
            if points_m.ndim != 2 or not 3 <= points_m.shape[1] <= 16:
                raise PerceptionError(f"points_m is {points_m.shape}, not (N, 3)")
            samples.append(_link(stamp_ns, frames.base, _LIDAR, self.base_from_lidar, static=True))
            head, records = standard.header(stamp_ns, _LIDAR), standard.point_records(points_m)
            samples.append(decode_sweep(standard.point_cloud(head, records)))
        image = standard.image(standard.header(stamp_ns, _CAMERA), rgb.copy(), "rgb8")
        return [*samples, decode_picture(image)]


def _link(stamp_ns: int, parent: str, child: str, pose: Floats, *, static: bool) -> Transform:
    pose = np.array(pose, np.float64)
    if pose.shape != (4, 4) or not (
        np.isfinite(pose).all()
        and np.allclose(pose[3], (0, 0, 0, 1))
        and np.allclose(np.cross(pose[:3, 0], pose[:3, 1]), pose[:3, 2], atol=0.01)
        and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.01)
    ):
        raise PerceptionError(f"the pose of {child} in {parent} is not a (4, 4) rigid transform")
    return Transform(stamp_ns, parent, child, pose, static)
