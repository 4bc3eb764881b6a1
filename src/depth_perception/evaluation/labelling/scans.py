"""Returns as truth for the maps: heights by cell, and voxels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import distance_transform_edt

from depth_perception.arrays import Bytes, Floats, Mask, kernel
from depth_perception.evaluation.labelling.ground import find_ground
from depth_perception.geometry.poses import pose, transform
from depth_perception.mapping.grids import FREE, OCCUPIED, UNKNOWN
from depth_perception.recordings.annotation import IGNORED
from depth_perception.semantics.class_set import GEOMETRIC
from depth_perception.sensors.frames import PlacedSweep

_MOST_RAYS = 150_000
_LOW_M = 0.2
_GROUND, _OBSTACLE = (np.uint8(GEOMETRIC.index(name)) for name in ("ground", "obstacle"))


@dataclass(frozen=True)
class Scan:
    """One placed sweep. Its arrays have a row for each return, but for the first and the last."""

    origin_m: Floats  # (3,) float64, in odom
    rays_m: Floats  # (N, 3) float32, along the axes of odom
    withheld: Mask
    ground: Mask
    above_m: Floats  # Height over the ground
    classes: Bytes
    correction: Floats = field(default_factory=lambda: np.eye(4))  # Moves it all within odom

    @classmethod
    def of(cls, placed: PlacedSweep, withheld: Mask, classes: Bytes | None) -> "Scan":
        """Without `classes`, they are the GEOMETRIC ones."""
        ground, above_m = find_ground(placed.rays_m)
        if classes is None:
            classes = np.where(above_m < _LOW_M, _GROUND, _OBSTACLE)
        return cls(placed.origin_m, placed.rays_m, withheld, ground, above_m, classes)

    def select(self, keep: Mask) -> "Scan":
        rows = ("rays_m", "withheld", "ground", "above_m", "classes")
        return replace(self, **{name: getattr(self, name).compress(keep, 0) for name in rows})

    def rays_in(self, frame_from_odom: Floats) -> tuple[Floats, Floats]:
        """The origin and the rays' ends."""
        frame_from_origin = frame_from_odom @ self.correction @ pose(np.eye(3), self.origin_m)
        return frame_from_origin[:3, 3], transform(frame_from_origin, self.rays_m)


def heights_m(
    scans: Sequence[Scan],
    grid_from_odom: Floats,
    cell_m: float,
    shape: tuple[int, ...],
    *,
    withheld: bool,
) -> Floats:
    """The mean z of the ground's returns in each (x, y) cell; NaN where there are none."""
    sums = np.zeros((2, *shape), np.float32)
    for scan in scans:
        used = scan.ground & (scan.withheld | (not withheld))
        _sum_heights(sums, scan.rays_in(grid_from_odom)[1], used, cell_m)
    height_m = np.full(shape, np.nan, np.float32)
    np.divide(sums[0], sums[1], out=height_m, where=sums[1] > 0)
    return height_m


def voxelise(
    scans: Sequence[Scan],
    grid_from_odom: Floats,
    voxel_m: float,
    shape: tuple[int, ...],
    *,
    withheld: bool,
) -> Bytes:
    """Occupied where a return lies, with their usual class; free where rays only pass.

    With `withheld`, the other returns show nothing, and a voxel that only they hit is IGNORED.
    """
    codes, votes = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    floor = np.full(shape[:2], np.nan, np.float32)
    scaled = np.diag([1 / voxel_m] * 3 + [1]) @ grid_from_odom
    bundles = []
    for scan in scans:
        origin, ends = scan.rays_in(scaled)
        used = scan.withheld | (not withheld)
        _hit(codes, votes, floor, ends, used, scan.classes, scan.ground)
        bundles.append((origin.astype(np.float32), ends.compress(used, 0)))
    # A ray that skims the ground passes through voxels that the ground is in.
    floor = nearest_filled(floor) if np.isfinite(floor).any() else np.full_like(floor, -1)
    share = _MOST_RAYS / max(sum(len(ends) for _, ends in bundles), 1)
    random = np.random.default_rng(0)
    for origin, ends in bundles:
        _clear(codes, floor, origin, ends.compress(random.random(len(ends)) < share, 0))
    return codes


def nearest_filled(image: Floats) -> Floats:
    """Each NaN replaced by the nearest number."""
    if not (unknown := np.isnan(image)).any():
        return image
    nearest = distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return np.asarray(image[tuple(nearest)])


@kernel
def _sum_heights(sums: Floats, points_m: Floats, used: Mask, cell_m: float) -> None:
    for n in range(len(points_m)):
        x, y = points_m[n, 0] / cell_m, points_m[n, 1] / cell_m
        if used[n] and 0 <= x < sums.shape[1] and 0 <= y < sums.shape[2]:
            sums[0, int(x), int(y)] += points_m[n, 2]
            sums[1, int(x), int(y)] += 1


@kernel
def _hit(
    codes: Bytes,
    votes: Bytes,
    floor: Floats,
    ends: Floats,
    used: Mask,
    classes: Bytes,
    ground: Mask,
) -> None:
    """Classes are elected by Boyer and Moore's vote, in which the unlabelled take no part."""
    nx, ny, nz = codes.shape
    for n in range(len(ends)):
        x, y, z = ends[n, 0], ends[n, 1], ends[n, 2]
        if not (0 <= x < nx and 0 <= y < ny and 0 <= z < nz):
            continue
        at, code = (int(x), int(y), int(z)), OCCUPIED + classes[n]
        if ground[n] and not floor[at[:2]] > z:
            floor[at[:2]] = z
        if not used[n]:
            codes[at] = codes[at] or IGNORED
        elif not classes[n]:
            codes[at] = code if codes[at] in (UNKNOWN, IGNORED) else codes[at]
        elif not votes[at] or codes[at] == code:
            codes[at], votes[at] = code, min(votes[at] + 1, 255)
        else:
            votes[at] -= 1


@kernel
def _clear(codes: Bytes, floor: Floats, origin: Floats, ends: Floats) -> None:
    """Along each ray, to one voxel short of its end."""
    nx, ny, nz = codes.shape
    for n in range(len(ends)):
        dx, dy, dz = ends[n, 0] - origin[0], ends[n, 1] - origin[1], ends[n, 2] - origin[2]
        steps = max(abs(dx), abs(dy), abs(dz))
        dx, dy, dz = dx / steps, dy / steps, dz / steps
        entered = False
        for step in range(int(steps)):
            x, y, z = origin[0] + step * dx, origin[1] + step * dy, origin[2] + step * dz
            if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                entered, i, j, k = True, int(x), int(y), int(z)
                if k > floor[i, j] and codes[i, j, k] == UNKNOWN:
                    codes[i, j, k] = FREE
            elif entered:
                break
