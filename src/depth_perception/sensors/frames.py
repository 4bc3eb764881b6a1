"""What the rig hands on: sweeps and images with their place in the world."""

from dataclasses import dataclass, field

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.poses import invert, transform
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.images import Picture
from depth_perception.sensors.mounting import Mount


@dataclass(frozen=True)
class PlacedSweep:
    sweep: Sweep
    pose: Pose
    origin_m: Floats  # (3,) float64: the sensor, in the maps' frame
    rays_m: Floats  # (N, 3) float32: deskewed, from the origin, along the axes of the maps' frame
    sensor: str = "lidar"  # Its name lasts, though a guess at its frame may change
    frozen: bool = False  # The same cloud came from somewhere else


@dataclass(frozen=True)
class Frame:
    """An image with all that is known of its moment."""

    picture: Picture
    lens: Lens
    pose: Pose
    odom_from_camera: Floats
    lidar: PlacedSweep | None  # Of the first LiDAR that has a sweep near the image
    mount: Mount = field(default_factory=Mount)
    other_lidars: tuple[PlacedSweep, ...] = ()

    def lidar_points_m(self) -> Floats:
        """(N, 3) of `lidar`, in the camera's frame at the time of the image."""
        return self._in_camera(self.lidar) if self.lidar else np.empty((0, 3), np.float32)

    def _in_camera(self, placed: PlacedSweep) -> Floats:
        origin_from_camera = self.odom_from_camera.copy()
        origin_from_camera[:3, 3] -= placed.origin_m
        return transform(invert(origin_from_camera), placed.rays_m)

    def camera_twist(self) -> Floats:
        """(6,) the vehicle's m/s and rad/s, along the camera's axes."""
        camera_from_vehicle = invert(self.odom_from_camera) @ self.pose.link.parent_from_child
        return (self.pose.twist.reshape(2, 3) @ camera_from_vehicle[:3, :3].T).ravel()

    def solid_points_m(self) -> Floats:
        """(N, 3) of every LiDAR, in the camera's frame, less what is frozen or may be dust."""
        solid_m: list[Floats] = [np.empty((0, 3), np.float32)]
        for placed in (it for it in (self.lidar, *self.other_lidars) if it and not it.frozen):
            points_m, airborne = self._in_camera(placed), placed.sweep.airborne
            solid_m.append(points_m if airborne is None else points_m.compress(~airborne, 0))
        return np.concatenate(solid_m)
