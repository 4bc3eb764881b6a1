"""Returns from dust, rain and snow: weak echoes that lie on no surface."""

from dataclasses import replace

import numpy as np

from depth_perception.arrays import Floats, Integers, Mask, kernel
from depth_perception.sensors.clouds import Echo, Sweep

_COLUMNS, _ROWS = 360, 181  # Cells of a degree; a return's neighbours are those in 3 x 3 cells.
_SAME_RANGE_M, _SAME_RANGE_SHARE = 0.06, 0.004
_LEAST_SUPPORT, _LEAST_SUPPORT_SHARE = 2, 0.08
_BEHIND_RATIO, _PIERCED = 1.2, 0.3


def without_dust(sweep: Sweep) -> Sweep:
    """Drop what both the LiDAR's tag and geometry call noise; mark what geometry alone does.

    The tag goes by strength, so a dark coat in a cloud of dust is tagged too. It stays, as its
    returns lie side by side. A weak, lone return without a tag may be a wire.
    """
    if sweep.echo is None:
        return sweep
    x, y, z = sweep.points_m.T
    level_m = np.sqrt(x * x + y * y)
    column = (np.degrees(np.arctan2(y, x)) + 180).astype(np.int32) % _COLUMNS
    row = (np.degrees(np.arctan2(z, level_m)) + 90).astype(np.int32)
    range_m = np.sqrt(level_m * level_m + z * z)
    tagged = sweep.echo == Echo.TAGGED
    airborne = _alone(row * _COLUMNS + column, range_m, sweep.echo != Echo.NORMAL, tagged)
    noise = airborne & tagged
    marked = replace(sweep, airborne=airborne)
    return marked.select(~noise) if noise.any() else marked


@kernel
def _alone(cell: Integers, range_m: Floats, suspect: Mask, tagged: Mask) -> Mask:
    """Whether each suspect has too few neighbours at its own range."""
    counts = np.zeros(_ROWS * _COLUMNS + 2, np.int32)
    for i in range(len(cell)):
        counts[cell[i] + 2] += 1
    starts = np.cumsum(counts)
    sorted_m = np.empty_like(range_m)
    for i in range(len(cell)):
        sorted_m[starts[cell[i] + 1]] = range_m[i]
        starts[cell[i] + 1] += 1
    alone = np.zeros(len(cell), np.bool_)
    for i in range(len(cell)):
        if not suspect[i]:
            continue
        row, column = divmod(int(cell[i]), _COLUMNS)
        tolerance_m = _SAME_RANGE_M + _SAME_RANGE_SHARE * range_m[i]
        neighbours, support, behind = -1, -1, 0  # It will count itself.
        for v in range(max(row - 1, 0), min(row + 2, _ROWS)):
            for u in range(column - 1, column + 2):
                other = v * _COLUMNS + u % _COLUMNS
                neighbours += starts[other + 1] - starts[other]
                for j in range(starts[other], starts[other + 1]):
                    support += abs(sorted_m[j] - range_m[i]) < tolerance_m
                    behind += int(sorted_m[j] > _BEHIND_RATIO * range_m[i])
        # Ground at a grazing angle has little support too, but no beams go on through it.
        doubted = tagged[i] or behind > _PIERCED * neighbours
        alone[i] = support < max(_LEAST_SUPPORT, _LEAST_SUPPORT_SHARE * neighbours * doubted)
    return alone
