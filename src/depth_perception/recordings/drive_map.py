"""The map of a whole drive, put together from the rolling ones."""

from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.errors import PerceptionError
from depth_perception.mapping.grids import VoxelGrid
from depth_perception.recordings.ply import write_ply
from depth_perception.semantics.classes import palette
from depth_perception.sensors.ego_motion import LEVEL_FRAME


class DriveMap:
    """Each place is as it was when it left the rolling window, so what moved on is not there."""

    def __init__(self, *, mesh: bool) -> None:
        self._mesh = mesh
        self._latest: VoxelGrid | None = None
        self._parts: list[tuple[Integers, Bytes]] = []

    def add(self, grid: VoxelGrid) -> None:
        latest = self._latest
        if latest and latest.frame != LEVEL_FRAME:
            if grid.frame != latest.frame:
                return  # The pose is lost, so this cannot be placed with the rest.
            if (latest.origin_m != grid.origin_m).any():
                cells, rgb = _occupied(latest)
                within = cells - np.rint(grid.origin_m / grid.voxel_m)
                gone = ((within < 0) | (within >= grid.voxels.shape)).any(axis=1)
                self._parts.append((cells[gone], rgb[gone]))
        self._latest = grid

    def write(self, path: Path) -> None:
        parts = [*self._parts, _occupied(self._latest)] if self._latest else []
        if not self._latest or not sum(len(rgb) for _, rgb in parts):
            raise PerceptionError("the drive's map is empty: no voxel is occupied")
        cells, rgb = (np.concatenate(each)[::-1] for each in zip(*parts, strict=True))
        newest = np.unique(_keys(cells, cells), return_index=True)[1]
        cells, rgb, voxel_m = cells[newest], rgb[newest], self._latest.voxel_m
        if not self._mesh:
            write_ply(path, {"x y z": (cells + 0.5) * voxel_m, "red green blue": rgb})
            return
        corners, owners, triangles = _skin(cells)
        columns = {"x y z": corners * voxel_m, "nx ny nz": _normals(corners, triangles)}
        write_ply(path, {**columns, "red green blue": rgb[owners]}, triangles)


def _normals(corners: Integers, triangles: Integers) -> Floats:
    """At each corner, the mean of its triangles'; zero where they cancel."""
    a, b, c = corners[triangles.T]
    sums = np.zeros(corners.shape)
    np.add.at(sums, triangles, np.cross(b - a, c - a)[:, None])
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1))


def _occupied(grid: VoxelGrid) -> tuple[Integers, Bytes]:
    """Their (N, 3) places, counted in voxels from the frame's zero, and their colours."""
    centres_m, classes = grid.occupied()
    return np.floor(centres_m / grid.voxel_m).astype(np.int64), palette(grid.class_names)[classes]


def _keys(places: Integers, cells: Integers) -> Integers:
    """One number for each of (N, 3) places in or next to the box around `cells`."""
    least, sides = cells.min(axis=0) - 1, np.ptp(cells, axis=0) + 3
    return np.asarray(np.ravel_multi_index(tuple((places - least).T), sides))


def _skin(cells: Integers) -> tuple[Integers, Integers, Integers]:
    """The faces that no neighbour covers: their corners, a voxel for each corner, and triangles."""
    keys, quads, owners = _keys(cells, cells), [], []
    for axis in range(3):
        out, a, b = np.roll(np.eye(3, dtype=np.int64), -axis, axis=0)
        for sign, face in ((1, out + np.array([0 * a, a, a + b, b])), (-1, [0 * a, b, a + b, a])):
            bare = np.flatnonzero(~np.isin(_keys(cells + sign * out, cells), keys))
            quads.append((cells[bare, None] + face).reshape(-1, 3))
            owners.append(bare.repeat(4))
    corners = np.concatenate(quads)
    _, first, ids = np.unique(_keys(corners, cells), return_index=True, return_inverse=True)
    triangles = ids.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)
    return corners[first], np.concatenate(owners)[first], triangles
