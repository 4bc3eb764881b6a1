"""Whether the poses' fixed frame has z up, as the maps need."""

import re

from depth_perception.arrays import Floats
from depth_perception.geometry.transforms import NoTransformError

_DOWN = -0.5
_NED_NAME = re.compile("(^|[_/])(ned|frd)($|[_/])", re.IGNORECASE)


def require_upright(frame: str, gravity: Floats | None, mounted: list[Floats]) -> None:
    """Each vector is some witness's up, in `frame`: the IMU's, and those of the body and camera.

    No one witness is believed alone. An IMU may have its sign wrong, a camera may hang upside
    down, and a body frame with z down agrees with a world that has the same.
    """
    downs = [up[2] < _DOWN for up in mounted]
    if gravity is None:
        inverted = bool(downs) and (all(downs) or (any(downs) and bool(_NED_NAME.search(frame))))
    else:
        inverted = gravity[2] < _DOWN and (any(downs) or len(downs) < 2)
    if inverted:
        against = "the vehicle" if gravity is None else "the IMU, if that is mounted as stated"
        raise NoTransformError(
            f"'{frame}' has z down (NED), going by {against}; publish poses with z up (REP 103), "
            "or set motion.source to lidar"
        )
