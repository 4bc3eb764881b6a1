"""The lowest surface that one kind of sensor has seen in each cell, ground or not."""

import math

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, Mask, kernel

HEIGHT, VARIANCE, SEEN, SUPPORT = range(4)
"""The layers. SUPPORT counts agreeing views, and is UPRIGHT on the face of something."""
UPRIGHT = -1

_LEAST_SIGMA_M = 0.015
_POINTING_SIGMA_RAD = 0.0015
_WORST_SIGMA_M = 0.5
_WANDER_M2_S = 0.02**2
_GATE_SIGMAS = 3.0
_MOST_SUPPORT = 10
_UNDER_M, _BURIED_M = 0.25, 1.2  # How far a reflection's ray is under a cell, and under all.
_MIRROR_REACH_M, _WEAR = 15.0, 0.125
_PAIR_CELLS = 3
_FACE_M = (0.25, 1.5)  # A return this far above a patch's lowest makes a face; higher, a roof.


@kernel
def lowest_per_cell(
    rays_m: Floats,
    sigma_m: Floats,
    doubtful: Mask,
    sensor_m: Floats,
    cell_m: float,
    spare: Integers,
) -> tuple[Integers, Floats]:
    """The (n, 2) cells that one view reaches, and the (n, 4) layers that it gives them.

    `spare` has the grid's shape, and holds -1 before and after.
    """
    nx, ny = spare.shape
    cells, seen = np.empty((len(rays_m), 2), np.int32), np.empty((len(rays_m), 4), np.float32)
    row_of, count = np.full(len(rays_m), -1, np.int32), 0
    floor_m = np.full((nx // 2 + 1, ny // 2 + 1), np.inf, np.float32)
    for n in range(len(rays_m)):
        x, y, z = rays_m[n, 0], rays_m[n, 1], rays_m[n, 2]
        u, v = (sensor_m[0] + x) / cell_m, (sensor_m[1] + y) / cell_m
        range_m2 = x * x + y * y + z * z
        variance_m2 = sigma_m[n] ** 2 * (z * z / range_m2 + 0.003) + _LEAST_SIGMA_M**2
        variance_m2 += _POINTING_SIGMA_RAD**2 * range_m2
        if not (0 <= u < nx and 0 <= v < ny and variance_m2 < _WORST_SIGMA_M**2):
            continue
        i, j, height_m = int(u), int(v), sensor_m[2] + z
        if spare[i, j] < 0:
            spare[i, j], cells[count, 0], cells[count, 1] = count, i, j
            seen[count, HEIGHT], seen[count, SUPPORT] = np.inf, 0
            count += 1
        row = spare[i, j]
        row_of[n] = row
        if height_m < seen[row, HEIGHT]:
            seen[row, HEIGHT], seen[row, VARIANCE] = height_m, variance_m2
            floor_m[i // 2, j // 2] = min(floor_m[i // 2, j // 2], height_m)
    # The lowest of several returns is biased low, so those close above it are averaged in.
    sums, face = np.zeros((count, 2), np.float32), np.zeros(floor_m.shape, np.bool_)
    for n in range(len(rays_m)):
        row = row_of[n]
        if row >= 0:
            height_m, i, j = sensor_m[2] + rays_m[n, 2], cells[row, 0] // 2, cells[row, 1] // 2
            if height_m - seen[row, HEIGHT] < _GATE_SIGMAS * _LEAST_SIGMA_M:
                sums[row, 0] += height_m - seen[row, HEIGHT]
                sums[row, 1] += 1
            if not doubtful[n] and _FACE_M[0] < height_m - floor_m[i, j] < _FACE_M[1]:
                face[i, j] = True
    for n in range(count):
        i, j = cells[n, 0], cells[n, 1]
        seen[n, HEIGHT] += sums[n, 0] / sums[n, 1]
        spare[i, j] = -1
        if face[i // 2, j // 2]:
            seen[n, SUPPORT] = UPRIGHT
    return cells[:count], seen[:count]


@kernel
def gaps(layers: Floats, ground: Bytes, cells: Integers, seen: Floats) -> Floats:
    """How far each level cell of a view is above the ground stored at or around it; else NaN."""
    gaps_m = np.full(len(cells), np.nan, np.float32)
    _, nx, ny = layers.shape
    for row in range(len(cells)):
        i, j = cells[row, 0], cells[row, 1]
        if seen[row, SUPPORT] == UPRIGHT:
            continue
        if ground[i, j]:
            gaps_m[row] = seen[row, HEIGHT] - layers[HEIGHT, i, j]
            continue
        total_m, count = 0.0, 0
        for u in range(min(i, nx - 1 - i, _PAIR_CELLS) + 1):
            reach = min(j, ny - 1 - j, _PAIR_CELLS)
            for v in range(-reach, reach + 1):
                # Only opposite cells, so that a slope does not pass for a gap.
                if ground[i + u, j + v] and ground[i - u, j - v]:
                    total_m += layers[HEIGHT, i + u, j + v] + layers[HEIGHT, i - u, j - v]
                    count += 2
        if count:
            gaps_m[row] = seen[row, HEIGHT] - total_m / count
    return gaps_m


@kernel
def mirrored(
    layers: Floats,
    ground: Bytes,
    cells: Integers,
    seen: Floats,
    low: Mask,
    sensor_m: Floats,
    cell_m: float,
) -> Mask:
    """Those of the `low` returns whose rays would have run far under the ground: reflections.

    Each such ray also wears that ground down, so that ground which has caved in is soon forgotten.
    """
    ghosts = np.zeros(len(cells), np.bool_)
    _, nx, ny = layers.shape
    for row in np.flatnonzero(low):
        i, j, height_m = cells[row, 0], cells[row, 1], seen[row, HEIGHT]
        du, dv = sensor_m[0] / cell_m - i - 0.5, sensor_m[1] / cell_m - j - 0.5
        way, buried_m = math.hypot(du, dv), 0.0
        for step in range(1, int(min(way, _MIRROR_REACH_M / cell_m))):
            u, v = int(i + 0.5 + du * step / way), int(j + 0.5 + dv * step / way)
            if 0 <= u < nx and 0 <= v < ny and ground[u, v] and layers[SUPPORT, u, v] >= 0:
                depth_m = layers[HEIGHT, u, v] - height_m - (sensor_m[2] - height_m) * step / way
                if depth_m < 0:
                    break
                if depth_m > _UNDER_M:
                    buried_m += depth_m
                    layers[SUPPORT, u, v] -= _WEAR
                    if layers[SUPPORT, u, v] < 0:
                        layers[:, u, v] = np.nan
        ghosts[row] = buried_m > _BURIED_M
    return ghosts


@kernel
def fuse(layers: Floats, cells: Integers, seen: Floats, now_s: float, independent: bool) -> None:
    """A Kalman step for each cell. A surface that disagrees must be lower, or outlast the old."""
    for row in range(len(cells)):
        i, j = cells[row, 0], cells[row, 1]
        height_m, noise_m2, support = seen[row, HEIGHT], seen[row, VARIANCE], layers[SUPPORT, i, j]
        variance_m2 = layers[VARIANCE, i, j] + _WANDER_M2_S * abs(now_s - layers[SEEN, i, j])
        change_m, upright = height_m - layers[HEIGHT, i, j], seen[row, SUPPORT] == UPRIGHT
        agrees = change_m**2 <= _GATE_SIGMAS**2 * (variance_m2 + noise_m2)
        if support >= 0 and upright and (agrees or change_m > 0):
            continue  # Something stands on this ground.
        if support >= 0 and agrees:
            gain = variance_m2 / (variance_m2 + noise_m2)
            layers[HEIGHT, i, j] += gain * change_m
            # A network repeats its errors from frame to frame, so they do not average out.
            fused_m2 = (
                gain * noise_m2 if independent else variance_m2 + gain * (noise_m2 - variance_m2)
            )
            layers[VARIANCE, i, j] = max(fused_m2, _LEAST_SIGMA_M**2)
            layers[SEEN, i, j] = max(now_s, layers[SEEN, i, j])
            layers[SUPPORT, i, j] = min(support + 1, _MOST_SUPPORT)
        elif support > 0 and change_m > 0:
            layers[SUPPORT, i, j] = max(support - 1, 0)
        elif not (support == UPRIGHT and change_m > 0 and not agrees):
            layers[HEIGHT, i, j], layers[VARIANCE, i, j] = height_m, noise_m2
            layers[SEEN, i, j], layers[SUPPORT, i, j] = now_s, UPRIGHT if upright else 1
        else:
            layers[SUPPORT, i, j], layers[HEIGHT, i, j] = np.nan, np.nan
