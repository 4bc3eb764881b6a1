"""Labels vote on the voxels that they show, and on the ground's columns.

Each keeps one label and the votes by which it leads: a running majority, in which a near view
weighs more than a far one.
"""

import math

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.mapping.odds import Details
from depth_perception.mapping.rays import LEVELS
from depth_perception.semantics.classes import UNLABELLED

# The grid's cells to the camera's frame or back, (3, 4); fx, fy, cx, cy; labels, depth and sigma.
Seen = tuple[Floats, Floats, Bytes, Floats, Floats]
_MOST_VOTES, _MOST_WEIGHT, _ONE_VOTE_M = 24, 4, 32.0
_SLACK_VOXELS, _SLACK_SHARE = 1.0, 0.02
_WORST_SIGMA_M = 3.0
_LONGEST_GAP = 16  # Cells between the ground of two rows of pixels


@kernel
def _counted(leader: int, lead: int, label: int, depth_m: float) -> tuple[int, int]:
    weight = min(max(int(_ONE_VOTE_M / depth_m), 1), _MOST_WEIGHT)
    if leader == label:
        return label, min(lead + weight, _MOST_VOTES)
    return (leader, lead - weight) if lead > weight else (label, max(weight - lead, 1))


@kernel
def on_voxels(
    details: Details, turns: int, solid: Integers, shape: tuple[int, ...], seen: Seen
) -> None:
    """A voxel takes the label of the pixel that it lies in, if the depth there is its own."""
    pose, (fx, fy, cx, cy), labels, depth_m, sigma_m = seen
    voxel_m = math.sqrt(pose[0, 0] ** 2 + pose[1, 0] ** 2 + pose[2, 0] ** 2)
    for at in solid:
        detail = details[(at + turns) % len(details)]
        a, b = at // (shape[1] * shape[2]) + 0.5, at // shape[2] % shape[1] + 0.5
        c = at % shape[2] + (max(detail["top"], 0) + 0.5) / LEVELS * 0.75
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
    pose, (fx, fy, cx, cy), labels, depth_m, sigma_m = seen
    voted = np.zeros(leaders.shape, np.bool_)
    for u in range(labels.shape[1]):
        last_a = last_b = np.nan
        for v in range(labels.shape[0] - 1, -1, -1):
            z, label = depth_m[v, u], labels[v, u]
            if label == UNLABELLED or not sigma_m[v, u] < _WORST_SIGMA_M:
                last_a = np.nan
                continue
            x, y = (u - cx) / fx * z, (v - cy) / fy * z
            a = pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]
            b = pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]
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
