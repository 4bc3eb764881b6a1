"""What an occupied voxel is, by how far its content rises above the ground."""

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.config import VehicleConfig
from depth_perception.mapping.drift import rows_at
from depth_perception.mapping.grids import FREE, OCCUPIED, ElevationGrid, VoxelGrid
from depth_perception.mapping.surface import broad_surface, highest, lowest, resized, window
from depth_perception.semantics.classes import GROUND, OBSTACLE, OVERHANG, ROUGH_GROUND

_COARSE_M, _LOW_THING_M = 0.8, 0.9
_SMOOTH = 0.5  # The least traversability of ground that is not rough.
_GUESS_M_PER_M = 0.15  # How far unknown ground may depart from the trend of the known.


def rise_above(ground: ElevationGrid, tops_m: Floats, times_s: Floats) -> Floats:
    """The least that (N, 3) points stand above the ground; +Inf if none is known at all.

    `times_s` is (2, N), after the grid's stamp: when each was measured, and what it rests on.
    Both have drifted since, and the lesser lift is taken, as the errors of the lifts add up.
    """
    height_m = ground.layers["height"]
    known = np.isfinite(height_m)
    if not known.any():
        return np.full(len(tops_m), np.inf)
    local_m = tops_m - ground.origin_m
    lifts = (ground.drift.take(rows_at(ground.drift, each), axis=0).T for each in times_s)
    x_m, y_m, z_m = local_m.T
    z_m = z_m + np.minimum(*(lift[1] + lift[2] * x_m + lift[3] * y_m for lift in lifts))
    # The flanks of a low thing pass for ground, and would make it seem lower than it is.
    size = window(_LOW_THING_M, ground.cell_m)
    bare_m: Floats = np.asarray(cv2.patchNaNs(height_m.copy(), 1e6), np.float32)
    bare_m = highest(lowest(bare_m, size), size)
    under_m = np.minimum(ground.sample(height_m, tops_m), ground.sample(bare_m, tops_m))
    hidden = np.flatnonzero(np.isnan(under_m))
    # Under a lorry or a wall, the ground around it stands in.
    every = max(1, round(_COARSE_M / 2 / ground.cell_m))
    shape = tuple(max(2, side // every // 2) for side in known.shape)
    some = np.s_[every // 2 :: every, every // 2 :: every]
    weight = resized(known[some].astype(np.float32), shape, cv2.INTER_AREA)
    trend_m = broad_surface(resized(np.nan_to_num(height_m[some]), shape, cv2.INTER_AREA), weight)
    away = cv2.distanceTransform((weight == 0).view(np.uint8), cv2.DIST_L2, 3)
    scale = np.divide(shape, known.shape) / ground.cell_m
    i, j = np.clip((local_m[hidden, :2] * scale).astype(int), 0, np.subtract(shape, 1)).T
    under_m[hidden] = trend_m[i, j] + _GUESS_M_PER_M * np.minimum(away[i, j] / scale[0], 5)
    return np.asarray(z_m - under_m)


def lay_ground(grid: VoxelGrid, ground: ElevationGrid) -> Integers:
    """Occupy the voxels that the ground runs through: few of them hold a return of their own.

    It gives their flat indices.
    """
    layers = tuple(ground.layers[name] for name in ("height", "variance", "traversability"))
    corner_m = grid.origin_m - ground.origin_m
    return _lay(grid.voxels, grid.voxel_m, corner_m, ground.cell_m, *layers)


@kernel
def _lay(
    voxels: Bytes,
    voxel_m: float,
    corner_m: Floats,
    cell_m: float,
    height_m: Floats,
    variance_m2: Floats,
    traversability: Floats,
) -> Integers:
    nx, ny, nz = voxels.shape
    laid, count = np.empty(4 * nx * ny, np.int32), 0
    for a in range(2 * nx):  # At four places in each column, as a slope runs through several.
        u = (corner_m[0] + (a + 0.49) * voxel_m / 2) / cell_m
        for b in range(2 * ny):
            v = (corner_m[1] + (b + 0.49) * voxel_m / 2) / cell_m
            if not (0 <= u < height_m.shape[0] and 0 <= v < height_m.shape[1]):
                continue
            cell = int(u), int(v)
            z = (height_m[cell] - corner_m[2]) / voxel_m
            if not (variance_m2[cell] < (voxel_m / 2) ** 2 and 1 <= z < nz):
                continue
            i, j, k = a // 2, b // 2, int(z)
            # Where rays have passed beneath it, as behind a crest, the height is a wrong guess.
            if voxels[i, j, k] < OCCUPIED and voxels[i, j, k - 1] != FREE:
                smooth = traversability[cell] >= _SMOOTH
                voxels[i, j, k] = OCCUPIED + (GROUND if smooth else ROUGH_GROUND)
                laid[count], count = (i * ny + j) * nz + k, count + 1
    return laid[:count]


def classify(
    rise_m: Floats, traversability: Floats, limits: VehicleConfig, voxel_m: float
) -> Bytes:
    """(N,) geometric classes. NaN traversability is that of ground which has not been seen."""
    classes = np.full(len(rise_m), GROUND, np.uint8)
    classes[~(traversability >= _SMOOTH) | (rise_m > limits.max_step_m / 2)] = ROUGH_GROUND
    classes[rise_m > limits.max_step_m] = OBSTACLE
    classes[(rise_m > limits.height_m + voxel_m) & np.isfinite(rise_m)] = OVERHANG
    return classes
