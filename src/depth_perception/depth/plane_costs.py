"""How unlike earlier images each node of a grid looks, at each of a series of depths.

OpenCV's stereo matchers need a rectified pair, which a camera that moves ahead does not give.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.depth.pixel_grid import nodes
from depth_perception.geometry.camera import Camera

_F: Any = np.float32  # These keep arithmetic in 32 bits.
_I: Any = np.int32
_BLUR = 0.35  # Of the grid's step
_SURROUND_PX, _LEVEL_GAIN = 9, 0.7
# In half grey levels. Beyond the first, a place is hidden or is another, and more says nothing.
_WORST, _UNSEEN = _F(80), _F(76)
_LONGEST_GAP = 5  # In steps of the grid. A view whose planes land further apart skips the match.
_LATEST_WEIGHT, _UNSEEN_WEIGHT = _F(0.3), _F(0.01)
_LEAST_SIZE, _FADE = _F(0.4), _F(4)  # What looked much smaller then looked different too.


def describe(grey: Bytes, step: int) -> Integers:
    """Each pixel's level and two slopes, as bytes of an int32. Exposure hardly changes them."""
    soft = cv2.GaussianBlur(grey, (0, 0), _BLUR * step)
    surround = cv2.blur(grey, (_SURROUND_PX, _SURROUND_PX))
    level = cv2.addWeighted(soft, _LEVEL_GAIN, surround, -_LEVEL_GAIN, 128)
    dx, dy = (cv2.Sobel(soft, -1, x, 1 - x, ksize=1, scale=step / 4, delta=128) for x in (1, 0))
    return cv2.merge([level, dx, dy, level]).view(np.int32)[..., 0]


def plane_costs(
    camera: Camera,
    step: int,
    looks: Integers,
    earlier: Sequence[tuple[Integers, Floats]],
    planes: Floats,
) -> Bytes:
    """(planes, rows, columns), for ascending inverse depths `planes` and nodes `step` apart.

    `looks` is from `describe`. Each of `earlier`, the latest first, has that and `old_from_new`.
    """
    here = np.ascontiguousarray(nodes(looks, step))
    # Half a pixel on, so that truncating a position rounds it.
    into = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) @ camera.matrix
    from_node = np.linalg.solve(
        camera.matrix, [[step, 0, step // 2], [0, step, step // 2], [0, 0, 1]]
    )
    maps = [into @ np.column_stack([m[:3, :3] @ from_node, m[:3, 3]]) for _, m in earlier]
    gaps = (np.gradient(planes) / (_LONGEST_GAP * step)) ** 2
    costs, columns = np.empty((len(planes), *here.shape), np.uint8), here.shape[1]
    _fill(
        *(here, np.array([old for old, _ in earlier]), np.array(maps, _F), planes, gaps.astype(_F)),
        *(np.empty((len(maps), 4, columns), _F), np.empty((3, columns), _F)),
        *(np.empty(columns, np.uint32), np.empty(columns, _I), costs),
    )
    return costs


@kernel
def _fill(
    here: Integers,
    olds: Integers,
    maps: Floats,
    planes: Floats,
    gaps: Floats,
    rays: Floats,
    sums: Floats,
    place: Integers,
    there: Integers,
    costs: Bytes,
) -> None:
    """`maps` takes (column, row, 1, inverse depth) to an old pixel. Then come working arrays.

    Each loop over a row does one thing, which lets the compiler use vector instructions.
    """
    (rows, columns), (views, height, width) = here.shape, olds.shape
    total, weights, weight, pixels = sums[0], sums[1], sums[2], olds.reshape(views, -1)
    for r in range(rows):
        own = here[r]
        for i in range(views):
            m, x, y, z, pace = maps[i], rays[i, 0], rays[i, 1], rays[i, 2], rays[i, 3]
            for c in range(columns):
                for axis in range(3):
                    rays[i, axis, c] = m[axis, 0] * _F(c) + m[axis, 1] * _F(r) + m[axis, 2]
                du, dv = m[0, 3] - x[c] / z[c] * m[2, 3], m[1, 3] - y[c] / z[c] * m[2, 3]
                pace[c] = du * du + dv * dv
        for k in range(len(planes)):
            for c in range(columns):
                total[c], weights[c] = _UNSEEN_WEIGHT * _UNSEEN, _UNSEEN_WEIGHT
            for i in range(views):
                old, x, y, z, pace = pixels[i], rays[i, 0], rays[i, 1], rays[i, 2], rays[i, 3]
                plane, gap, least = planes[k], gaps[k], _F(0) if i else _LATEST_WEIGHT
                tx, ty, tz = maps[i, 0, 3] * plane, maps[i, 1, 3] * plane, maps[i, 2, 3] * plane
                for c in range(columns):
                    scale = _F(1) / (z[c] + tz)
                    u, v = (x[c] + tx) * scale, (y[c] + ty) * scale
                    inside = (scale > 0) & (u >= 0) & (u < _F(width)) & (v >= 0) & (v < _F(height))
                    place[c] = _I(v if inside else _F(0)) * width + _I(u if inside else _F(0))
                    useful = min(_F(1) - pace[c] * gap, (scale - _LEAST_SIZE) * _FADE)
                    weight[c] = max(least, useful) if inside else _F(0)
                for c in range(columns):
                    there[c] = old[place[c]]
                for c in range(columns):
                    unlike = _F(0)
                    for bits in range(0, 24, 8):
                        unlike += abs(_F(_I(own[c] >> bits & 255)) - _F(_I(there[c] >> bits & 255)))
                    total[c] += weight[c] * min(_F(2) * unlike, _WORST)
                    weights[c] += weight[c]
            line = costs[k, r]
            for c in range(columns):
                line[c] = _I(total[c] / weights[c] + _F(0.5))
