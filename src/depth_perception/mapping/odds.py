"""How a view changes the log odds of the voxels, which are int8 twentieths; zero is unknown.

A voxel with positive odds also has a row of DETAIL. The rows lie in a ring, `turns` ahead of the
voxels' flat indices, so that they need not move with the window.
"""

import math

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Bytes, Integers, kernel
from depth_perception.mapping.rays import DOUBT, HIT, LEVELS, MISS, View, ray

DETAIL = np.dtype(
    [
        ("seen_s", "f4"),  # When it was last hit
        ("top", "i1"),  # The level that its content surely reaches; less than 0 if unsure
        ("flags", "u1"),
        ("label", "u1"),
        ("votes", "u1"),  # By which that label leads
    ]
)
Details = NDArray[np.void]
State = tuple[Integers, Details, int]  # Flat odds, their details, and the turns between them
BY_LIDAR, ARRIVED = 1, 2  # Flags. What has arrived is in space that was surely free.
SURE = 8  # The least odds of an occupied voxel.

_HIT, _DOUBT, _MISS, _LEAST, _MOST = 17, 4, -8, -40, 70  # All but the second are OctoMap's.
_SKIM = -2
FIRMLY_FREE = -24
_CAMERA_HIT, _CAMERA_MISS, _CAMERA_LEAST, _CAMERA_MOST = 10.0, -3, -9, 16.0
_SHARP = 1.5  # A point whose sigma is this many voxels has half the weight of an exact one.
RECENT_S = 2.0  # For this long after a hit, a network's sky or the LiDAR's silence does not count.


@kernel
def row_of(at: int, turns: int, size: int) -> int:
    return at + turns - size * (at + turns >= size)


@kernel
def skims(mark: int, top: int, odds_beneath: int) -> bool:
    """A ray that skims over the ground, or a rock on it, says nothing against either."""
    return MISS + LEVELS - 1 - mark >= top - 1 and odds_beneath >= 0


@kernel
def cell_of(at: int, ny: int, nz: int) -> tuple[float, float, float]:
    """The least corner of a voxel. Unsigned 32-bit division is several times the quickest."""
    column = np.uint32(np.uint32(at) // np.uint32(nz))
    i = np.uint32(column // np.uint32(ny))
    return float(i), float(column - i * ny), float(at - column * nz)


@kernel
def apply_sweep(
    odds: Integers, details: Details, turns: int, marks: Bytes, found: Integers, now_s: float
) -> Integers:
    """All are flat. The marks are wiped. It gives the voxels whose odds have become positive."""
    risen = 0
    for at in found:
        mark, value = marks[at], odds[at]
        marks[at] = 0
        if mark < DOUBT and value <= 0:
            odds[at] = max(value + _MISS, _LEAST)
            continue
        detail = details[row_of(at, turns, len(odds))]
        if mark < DOUBT:
            over = skims(mark, detail["top"], odds[at - 1])
            if not over or detail["flags"] != BY_LIDAR:
                odds[at] = value + (_SKIM if over else _MISS) or -1
            continue
        if value <= 0:
            found[risen], risen = at, risen + 1
            detail["flags"], detail["votes"] = ARRIVED * (value <= FIRMLY_FREE), 0
        level = mark % LEVELS
        known = value > 0 and detail["flags"] & BY_LIDAR
        detail["top"] = max(level, detail["top"] - 1) if known else level
        detail["seen_s"], detail["flags"] = now_s, detail["flags"] | BY_LIDAR
        # However long it has been free, a person may step into it.
        odds[at] = min(max(value, 0) + (_HIT if mark >= HIT else _DOUBT), _MOST)
    return found[:risen].copy()


@kernel
def apply_image(
    odds: Integers,
    details: Details,
    turns: int,
    marks: Bytes,
    found: Integers,
    now_s: float,
) -> None:
    """As `apply_sweep`, for the crossings of a camera's rays. They cannot outvote a LiDAR."""
    for at in found:
        mark, value = marks[at], odds[at]
        marks[at] = 0
        if mark >= DOUBT:
            continue
        if value > 0:
            detail = details[row_of(at, turns, len(odds))]
            recent = detail["flags"] & BY_LIDAR and now_s - detail["seen_s"] < RECENT_S
            if recent or skims(mark, detail["top"], odds[at - 1]):
                continue
        if value > _CAMERA_LEAST:
            odds[at] = value + _CAMERA_MISS or -1


@kernel
def spread_points(
    odds: Integers,
    details: Details,
    turns: int,
    marks: Bytes,
    view: View,
    found: Integers,
    now_s: float,
) -> tuple[Integers, int]:
    """Raise the odds around a camera's points, by a bell curve along each ray, and mark them.

    The curve is also the most that the odds can reach: seeing the same error again proves nothing.
    And as that is less than one LiDAR return gives, no return counts again as depth.
    It gives the voxels whose odds have become positive, and the count of those now in `found`.
    """
    sensor, _, sigma_m, per_m = view
    risen, count = [np.int32(0)][:0], 0
    nx, ny, nz = marks.shape
    for n in range(len(sigma_m)):
        (dx, dy, dz), sigma = ray(view, n), max(sigma_m[n] * per_m, 0.3)
        length, peak = math.sqrt(dx * dx + dy * dy + dz * dz), (1 + (sigma / _SHARP) ** 2) ** -0.25
        reach = int(min(sigma, 10))
        for step in range(-reach, reach + 1):
            weight, share = peak / (1 + 2 * (step / sigma) ** 2), 1 + step / length
            x, y, z = sensor[0] + dx * share, sensor[1] + dy * share, sensor[2] + dz * share
            if not (0 <= x < nx and 0 <= y < ny and 0 <= z < nz) or weight < 0.25:
                continue
            i, j, k = int(x), int(y), int(z)
            at = (i * ny + j) * nz + k
            if marks[i, j, k]:
                continue
            marks[i, j, k], value, found[count] = HIT, odds[at], at
            count += 1
            doubt = 4 if value < 2 * _CAMERA_LEAST else 1  # The LiDAR has seen through it.
            raised = min(value + int(_CAMERA_HIT * weight / doubt), int(_CAMERA_MOST * weight))
            odds[at] = max(value, raised or -1)
            detail = details[row_of(at, turns, len(odds))]
            if value <= 0 < raised:
                risen.append(np.int32(at))
                detail["flags"], detail["votes"] = 0, 0
            if raised > 0 and not detail["flags"] & BY_LIDAR:
                unsure = (2 * sigma + abs(step)) * (abs(dz) / length + 0.05)
                detail["seen_s"], detail["top"] = now_s, max(int((z - k - unsure) * LEVELS), -128)
    return np.array(risen), count


@kernel
def still_positive(odds: Integers, solid: Integers, back: int) -> Integers:
    """Those of the `solid` voxels that are, after the window has moved by `back` flat indices."""
    kept, count = np.empty(len(solid) + 1, np.int32), 0
    for at in solid:
        kept[count] = row_of(at, back, len(odds))
        count += odds[kept[count]] > 0
    return kept[:count]
