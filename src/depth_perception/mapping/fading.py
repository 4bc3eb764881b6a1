"""Voxels that should have been seen again and were not, though no ray has crossed them.

They become unknown, not free. What is hidden, or where the sensor does not look, is kept.
"""

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.mapping.odds import ARRIVED, BY_LIDAR, RECENT_S, State, cell_of, row_of
from depth_perception.mapping.sight import direction

# The sensor (3,) in voxels; base_from_odom (3, 3); the sight and its `sky_reach`; a voxel's side.
Outlook = tuple[Floats, Floats, Floats, Floats, float]
_PASSING_S, _GUESS_S = 0.5, 0.05
_THERE_M = 1.0  # A voxel this near to the range in its direction may be what gives it.


@kernel
def fade(
    state: State, marks: Bytes, solid: Integers, outlook: Outlook, now_s: float, from_camera: bool
) -> None:
    """`marks` is blank, and is left so."""
    odds, details, turns = state
    forgotten, silent = [0][:0], [0][:0]
    for at in solid:
        detail = details[row_of(at, turns, len(odds))]
        unseen_s = now_s - detail["seen_s"]
        if odds[at] <= 0:
            continue
        guessed = not detail["flags"] & BY_LIDAR
        if unseen_s < (_GUESS_S if guessed else _PASSING_S) or (
            odds[at - 1] == 0 and not guessed and odds[row_of(at, 1, len(odds))] <= 0
        ):
            continue  # The second is how the ground looks.
        beyond_m, against_sky = _look(outlook, marks.shape, at)
        if guessed and detail["flags"] & ARRIVED and unseen_s > _PASSING_S:
            gone = True  # Only a label put it there, against the LiDAR.
        elif beyond_m == np.inf:
            gone = from_camera and unseen_s > RECENT_S
            if against_sky and not from_camera and unseen_s > RECENT_S:
                silent.append(at)
        elif from_camera:
            gone = guessed and beyond_m > outlook[4]
        else:
            gone = detail["flags"] & ARRIVED > 0 and odds[at - 1] < 0 and beyond_m > _THERE_M
        if gone:
            forgotten.append(at)
    for at in forgotten:
        odds[at] = 0
    _forget_detached(odds, marks, silent, outlook)


@kernel
def _look(outlook: Outlook, shape: tuple[int, ...], at: int) -> tuple[float, bool]:
    """How far the sensor saw beyond a voxel, and whether it would stand out against the sky."""
    sensor, base_from_odom, sight_m, reach_m, voxel_m = outlook
    i, j, k = cell_of(at, shape[1], shape[2])
    x, y, z = i + 0.5 - sensor[0], j + 0.5 - sensor[1], k + 0.5 - sensor[2]
    column, row, distance = direction(base_from_odom, x, y, z)
    range_m = distance * voxel_m
    return sight_m[column, row] - range_m, range_m + _THERE_M < reach_m[column, row]


@kernel
def _forget_detached(odds: Integers, marks: Bytes, silent: list[int], outlook: Outlook) -> None:
    """A thing leaves whole: a branch that goes silent while its tree stays is under mud."""
    waiting, (_, ny, nz) = marks.reshape(-1), marks.shape
    cube = np.arange(27)
    steps = ((cube // 9 - 1) * ny + cube // 3 % 3 - 1) * nz + cube % 3 - 1
    held = [0][:0]
    for at in silent:
        waiting[at] = 1
    for at in silent:
        for step in steps:
            other = (at + step) % len(odds)
            if odds[other] > 0 and not waiting[other]:
                beyond_m, against_sky = _look(outlook, marks.shape, other)
                if abs(beyond_m) < _THERE_M or (beyond_m == np.inf and not against_sky):
                    held.append(at)
                    break
    while held:
        at = held.pop()
        if waiting[at]:
            waiting[at] = 0
            for step in steps:
                held.append((at + step) % len(odds))
    for at in silent:
        if waiting[at]:
            odds[at] = waiting[at] = 0
