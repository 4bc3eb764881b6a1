"""Labels vote on the voxels that they show, and on the ground's columns.

Each keeps one label and the votes by which it leads: a running majority, in which a near view
weighs more than a far one.
"""

import math

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.mapping.odds import ARRIVED, FIRMLY_FREE, SURE, State, cell_of, row_of
from depth_perception.mapping.rays import LEVELS
from depth_perception.semantics.classes import UNLABELLED

# The grid's cells to the camera's frame or back, (3, 4); fx, fy, cx, cy; labels, depth and sigma.
Seen = tuple[Floats, Floats, Bytes, Floats, Floats]
_MOST_VOTES, _MOST_WEIGHT, _ONE_VOTE_M = 36, 12, 64.0
_SLACK_VOXELS, _SLACK_SHARE = 1.0, 0.02
_WORST_SIGMA_M = 3.0
_EDGE_SHARE = 0.05  # Of the depth, between neighbouring pixels
_MOVER_SIGMA_M = 1.5
_LONGEST_GAP = 16  # Cells between the ground of two rows of pixels


@kernel
def _counted(leader: int, lead: int, label: int, depth_m: float) -> tuple[int, int]:
    """The weight goes by the pixels that a voxel covers."""
    weight = int(min(max((_ONE_VOTE_M / depth_m) ** 2, 1), _MOST_WEIGHT))
    if leader == label:
        return label, min(lead + weight, _MOST_VOTES)
    return (leader, lead - weight) if lead > weight else (label, max(weight - lead, 1))


@kernel
def _place(seen: Seen, v: int, u: int) -> tuple[float, float, float]:
    """Of a pixel's surface, in cells."""
    pose, (fx, fy, cx, cy), _, depth_m, _ = seen
    z = depth_m[v, u]
    x, y = (u - cx) / fx * z, (v - cy) / fy * z
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@kernel
def _voxel(place: tuple[float, float, float], shape: tuple[int, ...]) -> int:
    """The flat index, or -1 off the grid."""
    a, b, c = place
    inside = 0 <= a < shape[0] and 0 <= b < shape[1] and 0 <= c < shape[2]
    return (int(a) * shape[1] + int(b)) * shape[2] + int(c) if inside else -1


@kernel
def occupy(state: State, shape: tuple[int, ...], seen: Seen, now_s: float) -> Integers:
    """Occupy what is seen of people and vehicles, and give the voxels whose odds become positive.

    They move into space that has long been free, where depth alone is not believed, and a sparse
    LiDAR hits only stripes of them.
    """
    odds, details, turns = state
    pose, _, labels, depth_m, sigma_m = seen
    risen = [np.int32(0)][:0]
    for v in range(1, labels.shape[0] - 1):
        for u in range(1, labels.shape[1] - 1):
            if labels[v, u] == UNLABELLED or not sigma_m[v, u] < _MOVER_SIGMA_M:
                continue
            z, place = depth_m[v, u], _place(seen, v, u)
            across = min(abs(depth_m[v, u - 1] - z), abs(depth_m[v, u + 1] - z))
            along = min(abs(depth_m[v - 1, u] - z), abs(depth_m[v + 1, u] - z))
            at, smooth = _voxel(place, shape), max(across, along) < _EDGE_SHARE * z
            if at < 0 or not smooth:
                continue
            detail = details[row_of(at, turns, len(odds))]
            if odds[at] <= 0:
                risen.append(np.int32(at))
                detail["flags"], detail["votes"] = ARRIVED * (odds[at] <= FIRMLY_FREE), 0
                # A wrong label on ground that is put too near must not make it an obstacle.
                unsure = 2 * sigma_m[v, u] / z * abs(place[2] - pose[2, 3])
                detail["top"] = max(int((place[2] % 1 - unsure) * LEVELS), -128)
            odds[at], detail["seen_s"] = max(odds[at], SURE), now_s
    return np.array(risen)


@kernel
def on_things(state: State, marks: Bytes, seen: Seen, spreads: bool) -> None:
    """A voxel that holds any of a thing is named after it and not the ground, and is marked.

    If it `spreads`, a pixel votes on the eight nearest: the far side of a rock is rock too.
    """
    odds, details, turns = state
    _, _, labels, depth_m, _ = seen
    voted, shape, side = marks.reshape(-1), marks.shape, 1.0 * spreads
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            if labels[v, u] == UNLABELLED:
                continue
            a, b, c = _place(seen, v, u)
            for n in range(8 if spreads else 1):
                x, y, z = side * (n // 4 - 0.5), side * (n // 2 % 2 - 0.5), side * (n % 2 - 0.5)
                at = _voxel((a + x, b + y, c + z), shape)
                if at >= 0 and odds[at] > 0 and not voted[at]:
                    voted[at] = 1
                    detail = details[row_of(at, turns, len(odds))]
                    detail["label"], detail["votes"] = _counted(
                        detail["label"], detail["votes"], labels[v, u], depth_m[v, u]
                    )


@kernel
def on_voxels(state: State, marks: Bytes, solid: Integers, seen: Seen) -> None:
    """A voxel takes the label of the pixel that it lies in, if the depth there is its own.

    Those that are marked have had their vote, and their marks are wiped.
    """
    pose, (fx, fy, cx, cy), labels, depth_m, sigma_m = seen
    (_, details, turns), voted, shape = state, marks.reshape(-1), marks.shape
    voxel_m = math.sqrt(pose[0, 0] ** 2 + pose[1, 0] ** 2 + pose[2, 0] ** 2)
    for at in solid:
        if voted[at]:
            voted[at] = 0
            continue
        a, b, c = cell_of(at, shape[1], shape[2])
        a, b = a + 0.5, b + 0.5
        if pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3] < -voxel_m:
            continue
        detail = details[row_of(at, turns, len(details))]
        c += (max(detail["top"], 0) + 0.5) / LEVELS * 0.75
        x = pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]
        y = pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        u, v = fx * x / z + cx + 0.5, fy * y / z + cy + 0.5
        if z <= 0 or not (0 <= v < labels.shape[0] and 0 <= u < labels.shape[1]):
            continue
        pixel = int(v), int(u)
        slack_m = _SLACK_VOXELS * voxel_m + _SLACK_SHARE * z + min(sigma_m[pixel], _WORST_SIGMA_M)
        if labels[pixel] != UNLABELLED and abs(depth_m[pixel] - z) < slack_m:
            counted = _counted(detail["label"], detail["votes"], labels[pixel], z)
            detail["label"], detail["votes"] = counted


@kernel
def on_ground(leaders: Bytes, leads: Bytes, seen: Seen) -> None:
    """Far away, the rows of an image lie cells apart, so the ground between them is filled in."""
    _, _, labels, depth_m, sigma_m = seen
    voted = np.zeros(leaders.shape, np.bool_)
    for u in range(labels.shape[1]):
        last_a = last_b = np.nan
        for v in range(labels.shape[0] - 1, -1, -1):
            z, label = depth_m[v, u], labels[v, u]
            if label == UNLABELLED or not sigma_m[v, u] < _WORST_SIGMA_M:
                last_a = np.nan
                continue
            a, b, _ = _place(seen, v, u)
            gap = max(abs(last_a - a), abs(last_b - b)) if math.isfinite(last_a) else 0.0
            steps = int(gap) + 1 if 0 < gap < _LONGEST_GAP else 1
            for step in range(steps):
                i = a + (last_a - a) * step / steps if step else a
                j = b + (last_b - b) * step / steps if step else b
                if 0 <= i < leaders.shape[0] and 0 <= j < leaders.shape[1]:
                    cell = int(i), int(j)
                    if not voted[cell]:
                        voted[cell] = True
                        leaders[cell], leads[cell] = _counted(leaders[cell], leads[cell], label, z)
            last_a, last_b = a, b


@kernel
def blocks_of(voxels: Integers, sorts: Bytes, shape: tuple[int, ...], side: int) -> Integers:
    """For flat `voxels`, the flat indices of their cubes of that `side`, by sort, z, x and y."""
    nx, ny, nz = -(-shape[0] // side), -(-shape[1] // side), -(-shape[2] // side)
    blocks = np.empty(len(voxels), np.intp)
    for n in range(len(voxels)):
        i, j, k = cell_of(voxels[n], shape[1], shape[2])
        blocks[n] = ((sorts[n] * nz + int(k / side)) * nx + int(i / side)) * ny + int(j / side)
    return blocks
