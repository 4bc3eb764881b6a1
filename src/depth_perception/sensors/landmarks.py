"""The parts of a sweep that registration can tell horizontal motion by."""

import numpy as np
from scipy.spatial import cKDTree

from depth_perception.arrays import Floats, Mask

_NEIGHBOURS = 8
_REACH_M = 1.5
_BROAD_M = 0.1  # A patch that is narrower is one ring's line, which has no normal.
_FACING = np.sin(np.radians(15))
_DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 18, endpoint=False))
_MOST_PATCHES = 1500
_COLUMN_M, _RISE_M = 1.5, 0.5


def landmarks(points_m: Floats) -> int:
    """How many patches face the level direction that the fewest face.

    The (N, 3) points are thinned to about one in half a metre, and have z up. On a plain, or
    between two smooth banks, every sweep looks like the last and registration finds no motion.
    """
    if len(points_m) < _NEIGHBOURS:
        return 0
    stride = len(points_m) // _MOST_PATCHES + 1
    apart_m, near = cKDTree(points_m).query(points_m[::stride], _NEIGHBOURS)
    patches_m = points_m[near[apart_m[:, -1] < _REACH_M]]
    patches_m = patches_m - patches_m.mean(axis=1, keepdims=True)
    spread_m2, axes = np.linalg.eigh(patches_m.transpose(0, 2, 1) @ patches_m / _NEIGHBOURS)
    broad, normals = spread_m2[:, 1] > _BROAD_M**2, axes[:, :, 0]
    poles = int((~broad & (np.abs(axes[:, 2, 2]) > 0.7)).sum())
    facing = np.abs(((normals[broad, :2] @ [1, -1j])[:, None] * _DIRECTIONS).real) > _FACING
    return stride * (poles + int(facing.sum(axis=0).min()))


def standing(points_m: Floats) -> Mask:
    """Which of the (N, 3) points, with z up, share a column with something higher or lower."""
    _, column = np.unique(np.floor(points_m[:, :2] / _COLUMN_M) @ [1, 1e4], return_inverse=True)
    highest_m, lowest_m = np.full(len(column), -np.inf), np.full(len(column), np.inf)
    np.maximum.at(highest_m, column, points_m[:, 2])
    np.minimum.at(lowest_m, column, points_m[:, 2])
    return np.asarray(highest_m[column] - lowest_m[column] > _RISE_M)
