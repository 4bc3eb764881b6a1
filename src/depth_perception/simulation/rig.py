"""Where the sensors sit on each craft, and how far they see."""

from dataclasses import dataclass

from scipy.spatial.transform import Rotation

from depth_perception.arrays import Floats
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, pose


@dataclass(frozen=True)
class Rig:
    """Fields of view are in degrees: the image's longer side, and the lowest and highest beam."""

    base_from_camera: Floats
    base_from_lidar: Floats
    base_from_imu: Floats
    camera_fov_deg: float
    spinning_fov_deg: tuple[float, float]
    livox_fov_deg: tuple[float, float]
    base_from_rangefinder: Floats | None = None  # It measures along its x.


def _mount(position_m: tuple[float, ...], roll_pitch_yaw_deg: tuple[float, ...]) -> Floats:
    return pose(
        Rotation.from_euler("xyz", roll_pitch_yaw_deg, degrees=True).as_matrix(), position_m
    )


LORRY = Rig(
    base_from_camera=_mount((2.6, 0.15, 2.0), (0, 5, 0)) @ BODY_FROM_OPTICAL,
    base_from_lidar=_mount((2.4, -0.1, 2.25), (0.4, 1.5, -0.8)),
    base_from_imu=_mount((2.2, 0.0, 1.9), (0, 0, 0)),
    camera_fov_deg=80,
    spinning_fov_deg=(-24, 10),
    livox_fov_deg=(-18, 8),
)

MULTIROTOR = Rig(
    base_from_camera=_mount((0.16, 0.02, -0.04), (0, 3, 0)) @ BODY_FROM_OPTICAL,
    base_from_lidar=_mount((0.02, 0.0, 0.12), (-0.5, 1.0, 0.7)),
    base_from_imu=_mount((-0.02, 0.01, 0.0), (0, 0, 0)),
    camera_fov_deg=90,
    spinning_fov_deg=(-26, 19),
    livox_fov_deg=(-35, 35),
    base_from_rangefinder=_mount((0.05, 0.0, -0.08), (0, 90, 0)),
)
