"""People and vehicles in a sweep: they keep their names, are whole, and leave no trail.

What stands still is filled in by later sweeps. What moves is only the stripes of the newest one.
The kernels read a sweep's marks before it is applied. `strides` is a table by label: the columns
that such a thing may cover between two sweeps, or 0 if it stands still.
"""

import math

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.mapping.odds import ARRIVED, BY_LIDAR, SURE, State, row_of, skims
from depth_perception.mapping.rays import DOUBT, HIT

_NOW_S, _MOVING_S = 0.05, 0.25
_RING_GAP_RAD = 0.06  # The widest that is filled in
_END_SHARE = 0.35  # Of that gap: how far a thing is taken to go on past its last ring.
_OVER_FREE = (
    12  # Voxels. Under the ground all is unknown, so what has free space beneath is not it.
)
_LOW = 2  # Voxels
_TRAIL_STRIDES = 3


@kernel
def find(state: State, solid: Integers, strides: Bytes) -> Integers:
    """Those of the `solid` voxels that are named after something that can move."""
    odds, details, turns = state
    movers = [0][:0]
    for at in solid:
        detail = details[row_of(at, turns, len(odds))]
        if detail["votes"] and strides[detail["label"]]:
            movers.append(at)
    return np.array(movers)


@kernel
def within_a_stride(
    state: State, shape: tuple[int, ...], movers: Integers, strides: Bytes, now_s: float
) -> Bytes:
    """(x, y, 2): the label and votes of the surest mover that may have reached each column."""
    (odds, details, turns), (nx, ny, nz) = state, shape
    named = np.zeros((nx, ny, 2), np.uint8)
    for at in movers:
        detail = details[row_of(at, turns, len(odds))]
        if now_s - detail["seen_s"] > _MOVING_S:
            continue
        # What is low and may always have been there is left alone: few rays would confirm it.
        if detail["flags"] & ARRIVED or _beneath(odds, at, nz)[:-_LOW].any():
            (i, j), reach = divmod(at // nz, ny), np.int64(strides[detail["label"]])
            for a in range(max(i - reach, 0), min(i + reach + 1, nx)):
                for b in range(max(j - reach, 0), min(j + reach + 1, ny)):
                    if detail["votes"] > named[a, b, 1]:
                        named[a, b, 0], named[a, b, 1] = detail["label"], detail["votes"]
    return named


@kernel
def _beneath(odds: Integers, at: int, nz: int) -> Integers:
    return odds[at - min(at % nz, _OVER_FREE) : at]


@kernel
def follow(
    state: State, marks: Bytes, named: Bytes, hits: Integers, strides: Bytes
) -> tuple[Integers, Integers]:
    """What is newly hit within a stride of a mover is the same one, in the image or out of it.

    Each such step costs a vote, and half of them if it is into space that was not known to be free,
    lest a wall take the name of the lorry that is parked against it. It gives the hits on movers,
    and the voxels whose odds become positive.
    """
    (odds, details, turns), (_, ny, nz) = state, marks.shape
    struck, risen = [np.int32(0)][:0], [np.int32(0)][:0]
    for at in hits:
        (i, j), k = divmod(at // nz, ny), at % nz
        if named[i, j, 1] < 2:
            continue
        detail = details[row_of(at, turns, len(odds))]
        if odds[at] > 0 and (detail["votes"] or not detail["flags"] & ARRIVED):
            if detail["votes"] and strides[detail["label"]]:
                detail["flags"] = detail["flags"] or ARRIVED  # The camera saw it come first.
                struck.append(at)
            continue
        if odds[at - 1] > 0:
            below = details[row_of(at - 1, turns, len(odds))]
            aloft = below["votes"] > 0 and strides[below["label"]] > 0
        else:
            aloft = (_beneath(odds, at, nz) < 0).any()
        # A weak return is a tyre or a dark coat if a firm one is beside it, and else is dust.
        beside = marks[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2, max(k - 4, 0) : k + 5]
        if aloft and beside.max() >= HIT:
            detail["label"] = named[i, j, 0]
            detail["votes"] = named[i, j, 1] - 1 if odds[at] else named[i, j, 1] // 2
            struck.append(at)
            if odds[at] <= 0:
                risen.append(at)
                detail["flags"], odds[at] = ARRIVED, 1
    return np.array(struck), np.array(risen)


@kernel
def fill(state: State, marks: Bytes, struck: Integers, sensor: Floats, now_s: float) -> Integers:
    """Occupy what lies between the rings, and one voxel behind, as no body is thinner.

    Like all that only a label vouches for, these go unless they are confirmed. It gives the voxels
    whose odds become positive.
    """
    (odds, details, turns), (nx, ny, nz), flat = state, marks.shape, marks.reshape(-1)
    risen = [np.int32(0)][:0]
    for at in struck:
        (i, j), k = divmod(at // nz, ny), at % nz
        if not (0 < i < nx - 1 and 0 < j < ny - 1):
            continue
        x, y = i + 0.5 - sensor[0], j + 0.5 - sensor[1]
        way = max(math.hypot(x, y), 1)
        behind, gap = (round(x / way) * ny + round(y / way)) * nz, int(way * _RING_GAP_RAD) + 2
        hit = details[row_of(at, turns, len(odds))]
        for up in range(-_goes_on(marks, i, j, k, -1, gap), _goes_on(marks, i, j, k, 1, gap) + 1):
            for to in (at + up, at + up + behind):
                detail = details[row_of(to, turns, len(odds))]
                other = odds[to] > 0 and not (detail["votes"] and detail["label"] == hit["label"])
                if other or flat[to] >= DOUBT:
                    continue
                if odds[to] <= 0:
                    risen.append(np.int32(to))
                    detail["flags"], detail["top"] = ARRIVED, 0
                    detail["label"], detail["votes"] = hit["label"], hit["votes"]
                # A ray that passes its edge is about to take as much off again.
                odds[to], detail["seen_s"] = max(odds[to], SURE * (1 + (flat[to] > 0))), now_s
    return np.array(risen)


@kernel
def _goes_on(marks: Bytes, i: int, j: int, k: int, up: int, gap: int) -> int:
    """How many voxels up or down from a hit: half way to the next, or until a ray passes."""
    gap = min(gap, k if up < 0 else marks.shape[2] - 1 - k)
    for step in range(1, gap + 1):
        level = k + up * step
        mark = marks[i, j, level]
        if mark:
            return step // 2 if mark >= DOUBT else step - 1
        for n in range(9 * (step > 1)):  # A face may lean.
            if marks[i - 1 + n // 3, j - 1 + n % 3, level] >= DOUBT:
                return step // 2
    return int(gap * _END_SHARE)


@kernel
def wipe_trails(
    state: State, marks: Bytes, movers: Integers, struck: Integers, strides: Bytes, now_s: float
) -> None:
    """A ray through one voxel of a mover shows that it has left that whole column.

    It must be hit nearby, so that a wrong label makes no obstacle vanish; only old guesses go
    regardless. Returns that were not seen to arrive need a ray that truly passes through one.
    """
    (odds, details, turns), (nx, ny, nz), flat = state, marks.shape, marks.reshape(-1)
    hit, near = np.zeros((nx, ny), np.bool_), np.zeros((nx, ny), np.bool_)
    for at in struck:
        i, j = divmod(at // nz, ny)
        if not hit[i, j]:
            reach = _TRAIL_STRIDES * strides[details[row_of(at, turns, len(odds))]["label"]]
            near[max(i - reach, 0) : i + reach + 1, max(j - reach, 0) : j + reach + 1] = True
            hit[i, j] = True
    crossed = np.zeros((nx, ny), np.uint8)  # 2 if through a return that may be at rest
    for at in movers:
        detail, column = details[row_of(at, turns, len(odds))], divmod(at // nz, ny)
        if 0 < flat[at] < DOUBT and not hit[column]:
            sure = detail["flags"] == BY_LIDAR and not skims(flat[at], detail["top"], odds[at - 1])
            crossed[column] = max(crossed[column], 1 + sure)
    for at in movers:
        detail, column = details[row_of(at, turns, len(odds))], divmod(at // nz, ny)
        left = crossed[column] > (detail["flags"] == BY_LIDAR)
        unseen_s, guessed = now_s - detail["seen_s"], not detail["flags"] & BY_LIDAR
        left &= (near[column] and unseen_s > _NOW_S) or (guessed and unseen_s > _MOVING_S)
        if left and flat[at] < DOUBT:
            odds[at] = 0
        elif near[column] and odds[at - 1] >= 0 >= odds[(at + 1) % len(odds)]:
            below = details[row_of(at - 1, turns, len(odds))]
            if not (odds[at - 1] and strides[below["label"]] and below["votes"]):
                detail["votes"] = 0  # The ground on which it has trodden
