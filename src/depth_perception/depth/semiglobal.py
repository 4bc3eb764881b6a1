"""From the costs of planes to one depth for each node, by Hirschmüller's semi-global matching."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Bytes, Floats, Integers, kernel

_F: Any = np.float32  # These keep arithmetic narrow.
_S: Any = np.int16
# What it costs to step to the next plane, and to jump further where the image has no edge.
_STEP, _JUMP = _S(16), 340
_EDGE_GREYS = 5  # An edge of this contrast halves the cost of a jump.
_HOPELESS = _F(320)  # A plane that costs this much more than the best has no odds.
_HIGH = _S(30_000)


class Choice(NamedTuple):
    """All are (rows, columns)."""

    inverse: Floats  # 1/m: the median under the planes' odds
    spread: Floats  # Their mean distance from it, as a share of it
    lead: Floats  # By how much the node's own cost is lower there than over all planes


def choose_depth(costs: Bytes, planes: Floats, grey: Bytes) -> Choice:
    """`costs` is (planes, rows, columns), and `grey` is the image at the nodes."""
    sums = _down_and_up(costs, grey)
    sums += _transposed(_down_and_up(_transposed(costs), grey.T))
    result = np.zeros((3, *grey.shape), _F)
    odds, least = np.empty((len(planes) + 2, grey.shape[1]), _F), np.empty(grey.shape[1], _S)
    _weigh_planes(sums, costs, planes, np.gradient(planes), odds, least, result)
    return Choice(*result)


def _transposed(volume: NDArray[Any]) -> NDArray[Any]:
    turned = np.empty_like(volume.swapaxes(1, 2), order="C")
    for plane, into in zip(volume, turned, strict=True):
        cv2.transpose(plane, into)  # Several times faster than NumPy.
    return turned


def _down_and_up(costs: Bytes, grey: Bytes) -> Integers:
    edges = np.abs(np.diff(grey.astype(_F), axis=0, prepend=grey[:1], append=grey[-1:]))
    jumps = np.ascontiguousarray(_STEP + _JUMP / (1 + edges / _EDGE_GREYS), _S)
    sums = np.zeros(costs.shape, _S)
    for upwards in (0, 1):
        _follow(costs, jumps, upwards, np.zeros((2, len(costs) + 2, grey.shape[1]), _S), sums)
    return sums


@kernel
def _follow(costs: Bytes, jumps: Integers, upwards: int, paths: Integers, sums: Integers) -> None:
    """Add the cost of the cheapest path along its column to each node and plane.

    `paths` holds the row before and this one: each plane, their least, and that with a jump.
    """
    count, rows, columns = costs.shape
    for n in range(rows):
        r, before, now = rows - 1 - n if upwards else n, paths[n % 2], paths[1 - n % 2]
        least, jumped, new_least = before[count], before[count + 1], now[count]
        for c in range(columns):
            jumped[c], new_least[c] = least[c] + jumps[r + upwards, c], _HIGH
        for k in range(count):
            same, farther, nearer = before[k], before[max(k - 1, 0)], before[min(k + 1, count - 1)]
            cost, path, total = costs[k, r], now[k], sums[k, r]
            for c in range(columns):
                best = min(min(same[c], jumped[c]), _S(min(farther[c], nearer[c]) + _STEP))
                path[c] = cost[c] + best - least[c]
            for c in range(columns):
                total[c] += path[c]
                new_least[c] = min(new_least[c], path[c])


@kernel
def _weigh_planes(
    sums: Integers,
    costs: Bytes,
    planes: Floats,
    widths: Floats,
    odds: Floats,
    least: Integers,
    result: Floats,
) -> None:
    """Fill `result`, of zeros, with the fields of a `Choice`. `odds` and `least` are for work."""
    count, rows, columns = sums.shape
    whole, below, even = odds[count], odds[count + 1], _F(1 / count)
    for r in range(rows):
        inverse, spread, lead = result[0, r], result[1, r], result[2, r]
        for c in range(columns):
            least[c], whole[c], below[c] = _HIGH, 0, 0
            inverse[c] = planes[0] - widths[0] / 2
        for k in range(count):
            line = sums[k, r]
            for c in range(columns):
                least[c] = min(least[c], line[c])
        for k in range(count):
            line, chance = sums[k, r], odds[k]
            for c in range(columns):
                # Nearly an exponential, and much faster.
                chance[c] = max(_F(1) - _F(line[c] - least[c]) / _HOPELESS, _F(0)) ** 8
                whole[c] += chance[c]
        for k in range(count):
            chance, width = odds[k], widths[k]
            for c in range(columns):
                chance[c] /= whole[c]
                share = (_F(0.5) - below[c]) / (chance[c] + _F(1e-9))
                inverse[c] += width * min(max(share, _F(0)), _F(1))
                below[c] += chance[c]
        for k in range(count):
            chance, cost, plane = odds[k], costs[k, r], planes[k]
            for c in range(columns):
                spread[c] += chance[c] * min(abs(plane / inverse[c] - _F(1)), _F(2))
            for c in range(columns):
                lead[c] += (even - chance[c]) * _F(cost[c])
