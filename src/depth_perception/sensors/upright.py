"""Whether the maps' frame would have z up, as they need."""

import re

from depth_perception.arrays import Floats
from depth_perception.geometry.transforms import NoTransformError

_DOWN = -0.5
_NED_NAME = re.compile("(^|[_/])(ned|frd)($|[_/])", re.IGNORECASE)


def require_right_way_up(base: str, gravity: Floats, camera: Floats | None) -> None:
    """Each vector is up in `base`, going by the IMU and the image."""
    if gravity[2] < _DOWN and (camera is None or camera[2] >= _DOWN):
        raise NoTransformError(
            f"the IMU says that '{base}' is upside down; check its transform and the sign of its "
            "acceleration, or set topics.imu to none"
        )


def require_upright(
    frame: str, gravity: Floats | None, body: Floats | None, camera: Floats | None
) -> None:
    """Each vector is up in `frame`, going by the IMU, the base frame and the image.

    An IMU may have its sign wrong, a camera may hang upside down, and a body frame with z down
    agrees with a world that has the same. So a camera is never believed alone, and can overrule.
    """
    by_imu, by_body, by_camera = (
        up is not None and up[2] < _DOWN for up in (gravity, body, camera)
    )
    if gravity is not None:
        inverted = by_imu and (by_body or by_camera or body is None or camera is None)
    else:
        named = bool(_NED_NAME.search(frame))
        inverted = (by_body and (by_camera or camera is None)) or (named and (by_body or by_camera))
    if inverted:
        against = "the vehicle" if gravity is None else "the IMU, if that is mounted as stated"
        raise NoTransformError(
            f"'{frame}' has z down (NED), going by {against}; publish poses with z up (REP 103), "
            "or set motion.source to lidar"
        )
