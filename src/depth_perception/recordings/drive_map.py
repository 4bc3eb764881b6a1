"""The map of a whole drive, put together from the rolling ones."""

from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import invert, rotation_vector
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.grids import VoxelGrid
from depth_perception.mapping.hazards import Hazards
from depth_perception.recordings.ply import write_ply
from depth_perception.semantics.classes import palette
from depth_perception.sensors.ego_motion import LEVEL_FRAME

_SLACK_M, _SLACK_RAD, _SLACK_SHARE, _TURN_PER_M = 1.0, np.radians(5), 0.5, 0.05
_Part = tuple[Integers, Bytes]  # See `_occupied`


class DriveMap:
    """Each place is as it was when it left the rolling window, so what moved on is not there.

    Where the odometry leaps, another stretch begins: in one file, two places would overlap.
    """

    def __init__(self, *, mesh: bool) -> None:
        self._mesh = mesh
        self._latest: Hazards | None = None
        self._stretches: list[list[_Part]] = [[]]

    def add(self, maps: Hazards) -> None:
        latest, grid = self._latest, maps.space.grid
        if latest and latest.frame != LEVEL_FRAME:
            if maps.frame == LEVEL_FRAME:
                return  # The pose is lost, so this cannot be placed with the rest.
            if maps.epoch != latest.epoch:
                self._stretches[-1].append(_occupied(latest.space.grid))
                if not _carries_on(latest, maps):
                    self._stretches.append([])
            elif (latest.space.grid.origin_m != grid.origin_m).any():
                cells, rgb = _occupied(latest.space.grid)
                within = cells - np.rint(grid.origin_m / grid.voxel_m)
                gone = ((within < 0) | (within >= grid.voxels.shape)).any(axis=1)
                self._stretches[-1].append((cells[gone], rgb[gone]))
        self._latest = maps

    def write(self, folder: Path) -> list[str]:
        """Write map.ply, then map_2.ply and so on, and give what its reader must know."""
        *ended, last = self._stretches
        grid = self._latest.space.grid if self._latest else None
        stretches = [*ended, [*last, _occupied(grid)]] if grid else []
        stretches = [parts for parts in stretches if any(len(rgb) for _, rgb in parts)]
        if not grid or not stretches:
            raise PerceptionError("the drive's map is empty: no voxel is occupied")
        names = ["map.ply", *(f"map_{n + 1}.ply" for n in range(1, len(stretches)))]
        for name, parts in zip(names, stretches, strict=True):
            self._write(folder / name, parts, grid.voxel_m)
        if len(names) == 1:
            return []
        return [f"the odometry leaps, so the map is in parts: {names[0]} to {names[-1]}"]

    def _write(self, path: Path, parts: list[_Part], voxel_m: float) -> None:
        cells, rgb = (np.concatenate(each)[::-1] for each in zip(*parts, strict=True))
        newest = np.unique(_keys(cells, cells), return_index=True)[1]
        cells, rgb = cells[newest], rgb[newest]
        if not self._mesh:
            write_ply(path, {"x y z": (cells + 0.5) * voxel_m, "red green blue": rgb})
            return
        corners, owners, triangles = _skin(cells)
        columns = {"x y z": corners * voxel_m, "nx ny nz": _normals(corners, triangles)}
        write_ply(path, {**columns, "red green blue": rgb[owners]}, triangles)


def _carries_on(before: Hazards, after: Hazards) -> bool:
    """Whether new maps find the vehicle about where it would have coasted to."""
    step = invert(before.vehicle.odom_from_base) @ after.vehicle.odom_from_base
    coasted_m = before.vehicle.twist[:3] * max(after.stamp_ns - before.stamp_ns, 0) / SECOND_NS
    way_m = np.linalg.norm(coasted_m)
    return bool(
        before.frame == after.frame
        and np.linalg.norm(step[:3, 3] - coasted_m) <= _SLACK_M + _SLACK_SHARE * way_m
        and np.linalg.norm(rotation_vector(step)) <= _SLACK_RAD + _TURN_PER_M * way_m
    )


def _normals(corners: Integers, triangles: Integers) -> Floats:
    """At each corner, the mean of its triangles'; zero where they cancel."""
    a, b, c = corners[triangles.T]
    sums = np.zeros(corners.shape)
    np.add.at(sums, triangles, np.cross(b - a, c - a)[:, None])
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1))


def _occupied(grid: VoxelGrid) -> _Part:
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
