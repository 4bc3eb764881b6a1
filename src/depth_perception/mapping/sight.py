"""How far a sensor could see in each direction, which tells of the places that gave no point.

A sight is a (COLUMNS, ROWS) float32 image of directions along the vehicle's axes, about a degree
apart. It holds the range of the nearest return around each: +Inf where the sensor looked and found
nothing, and NaN where it did not look.
"""

import math

import cv2
import numpy as np

from depth_perception.arrays import Floats, Mask, kernel

COLUMNS, ROWS = 360, 120


@kernel
def direction(base_from_odom: Floats, x: float, y: float, z: float) -> tuple[int, int, float]:
    """The column, row and length of a ray. The angles are stand-ins that need no arctangent."""
    turn = base_from_odom
    ahead = turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z
    left = turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z
    up = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z
    length = math.sqrt(x * x + y * y + z * z) + 1e-6
    quarters = math.copysign(1 - ahead / (abs(ahead) + abs(left) + 1e-6), left)
    column = min(int((quarters + 2) * (COLUMNS / 4)), COLUMNS - 1)
    return column, min(int((up / length + 1) * (ROWS / 2)), ROWS - 1), length


@kernel
def nearest_returns(base_from_odom: Floats, rays_m: Floats) -> Floats:
    """The least range in each direction; +Inf where there is no ray."""
    nearest_m = np.full((COLUMNS, ROWS), np.inf, np.float32)
    for n in range(len(rays_m)):
        column, row, range_m = direction(base_from_odom, rays_m[n, 0], rays_m[n, 1], rays_m[n, 2])
        nearest_m[column, row] = min(nearest_m[column, row], range_m)
    return nearest_m


@kernel
def sky_reach(sight_m: Floats) -> Floats:
    """How far silence shows that nothing is there: above each column's skyline, as far as that is.

    Silence beneath a return may be mud on the window. So may silence above one that is no further
    off, which can be the foot of what the mud hides.
    """
    reach_m = np.zeros_like(sight_m)
    for column in range(COLUMNS):
        for row in range(ROWS - 1, -1, -1):
            if math.isfinite(sight_m[column, row]):
                reach_m[column, row + 1 :] = sight_m[column, row]
                break
    return reach_m


def sight(nearest_m: Floats, looked: Mask) -> Floats:
    """A direction is empty only if those around it are too."""
    around_m = cv2.erode(nearest_m, np.ones((3, 3), np.uint8), borderType=cv2.BORDER_REPLICATE)
    return np.where(looked | np.isfinite(around_m), around_m, np.float32(np.nan))
