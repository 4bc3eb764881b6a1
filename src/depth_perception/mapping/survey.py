"""What the maps say of each station of a route."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from depth_perception.arrays import Floats, Mask
from depth_perception.mapping.evidence import Vehicle
from depth_perception.mapping.grids import FREE, OCCUPIED, ElevationGrid
from depth_perception.mapping.hazards import LETHAL, UNSEEN, Costs, Hazards
from depth_perception.mapping.route import STATION_M, Route

CREEP_MPS = 1.0
_BUMP_M = 0.4  # Sigma of the smoothing that stands for tyres and suspension.
_FREE_SHARE = 0.3  # Of a craft's cross-section: sparse rays never cross every voxel.
_OLD_S = 5.0  # Anything may have come onto ground that has not been seen for longer.
_BLIND_ZONE_M = 6.0  # Nearer than this, ground is bound to be old when the vehicle is slow.
_SWING_M = 0.3  # By so much the flanks may swing out from where they are, over unseen ground.


@dataclass(frozen=True)
class Survey:
    """By station of the route."""

    blocked: Mask
    unseen: Mask
    creep: Mask  # Unseen, but vouched for by an operator or by earlier maps
    bump_mps: Floats
    descent_m: Floats  # All the way down so far; a climb is not counted on.


def survey_route(hazards: Hazards, vehicle: Vehicle, route: Route) -> Survey:
    if hazards.ground and hazards.costs is not None:
        return _survey_ground(hazards, hazards.ground, hazards.costs, vehicle, route)
    return _survey_air(hazards, vehicle, route)


def _survey_ground(
    hazards: Hazards, ground: ElevationGrid, costs: Costs, vehicle: Vehicle, route: Route
) -> Survey:
    body = hazards.config.vehicle
    nose_m = body.rear_m if route.backwards else body.front_m
    tail_m = body.front_m + body.rear_m - nose_m
    half_m = body.width_m / 2
    across_m = np.linspace(-half_m, half_m, int(body.width_m / ground.cell_m) + 2)
    flank_m = np.arange(-tail_m, nose_m, 2 * ground.cell_m)
    # The leading edge first; then the flanks, which sweep ground of their own in a turn.
    outline = np.r_[nose_m + 1j * across_m, flank_m + 1j * half_m, flank_m - 1j * half_m]
    centres, along = route.points_m @ [1, 1j, 0], route.along @ [1, 1j, 0]
    places = centres[:, None] + along[:, None] * outline
    xy_m = np.stack([places.real, places.imag], axis=-1)
    cost = np.nan_to_num(ground.sample(costs, xy_m), nan=UNSEEN)
    now = (places - centres[0]) / complex(*vehicle.forward[:2])
    inside_m = np.maximum(now.real - body.front_m, -now.real - body.rear_m)
    outside_m = np.maximum(inside_m, np.abs(now.imag) - half_m)
    covered = outside_m < -1e-6  # It stands there already.
    unwatched = (ground.sample(ground.layers["age"], xy_m) > _OLD_S) & (outside_m > _BLIND_ZONE_M)
    cost[unwatched & (cost != LETHAL)] = UNSEEN
    cost[covered] = 0
    edge = np.s_[:, : len(across_m)]
    unseen = cost[edge] < 0
    near_start = np.abs(places - complex(*hazards.start_m[:2])) < hazards.blind_start_m
    creep = unseen & _blind_start(unseen | covered[edge], near_start[edge])
    flanked = ((cost < 0) & (outside_m > _SWING_M) & ~near_start)[:, len(across_m) :]
    tracks_m = _filled(ground.sample(ground.layers["height"], xy_m[:, [1, len(across_m) - 2]]))
    smooth_m = gaussian_filter1d(tracks_m, _BUMP_M / STATION_M, axis=0, mode="nearest")
    bend_per_m = (
        np.abs(np.gradient(np.gradient(smooth_m, axis=0), axis=0)).max(axis=1) / STATION_M**2
    )
    bump_mps = np.sqrt(body.max_bounce_mps2 / np.maximum(bend_per_m, 1e-6)).clip(CREEP_MPS)
    # The steepest of: under the base, under the leading edge, and the vehicle's own tilt at first.
    centre_m = _filled(ground.sample(ground.layers["height"], route.points_m[:, None]))
    span = (nose_m + tail_m) / STATION_M
    lines_m = gaussian_filter1d(np.c_[centre_m, tracks_m], span / 4, axis=0, mode="nearest")
    falls_m = np.maximum(-np.diff(lines_m, axis=0, prepend=lines_m[:1]).min(axis=1), 0)
    if vehicle.frame == hazards.config.frames.base:
        up = vehicle.odom_from_base[:3, 2]
        falls_m[: round(span)] = falls_m[: round(span)].clip(
            route.along[0] @ up / up[2] * STATION_M
        )
    descent_m = np.cumsum(falls_m)
    blocked = _anywhere(cost == LETHAL)
    unknown = _anywhere(unseen & ~creep) | _anywhere(flanked)
    return Survey(blocked, unknown, _anywhere(creep), bump_mps, descent_m)


def _survey_air(hazards: Hazards, vehicle: Vehicle, route: Route) -> Survey:
    body, grid = hazards.config.vehicle, hazards.space.grid
    radius_m = max(body.width_m, body.height_m) / 2
    side_m = np.linspace(-radius_m, radius_m, int(2 * radius_m / grid.voxel_m) + 2)
    left = np.cross([0, 0, 1], route.along) + 1e-9 * vehicle.forward
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    across, upward = (each.reshape(-1, 1) for each in np.meshgrid(side_m, side_m))
    noses_m = route.points_m + max(body.front_m, body.rear_m) * route.along
    voxels = grid.at(
        noses_m[:, None] + across * left[:, None] + upward * np.cross(route.along, left)[:, None]
    )
    unseen = (voxels == FREE).mean(axis=1, keepdims=True) < _FREE_SHARE
    from_start_m = np.linalg.norm(noses_m - hazards.start_m, axis=1, keepdims=True)
    creep = _blind_start(unseen, from_start_m < hazards.blind_start_m)[:, 0]
    none = np.zeros(len(creep))
    return Survey(_anywhere(voxels >= OCCUPIED), unseen[:, 0] & ~creep, creep, none + np.inf, none)


def _anywhere(lanes: Mask) -> Mask:
    return np.asarray(lanes.any(axis=1))


def _blind_start(unseen: Mask, near_start: Mask) -> Mask:
    """By station and lane: the first unseen stretch, if it ends near where the maps began."""
    leading = np.logical_and.accumulate(unseen, axis=0)
    return np.asarray(leading & (near_start | ~leading).all(axis=0))


def _filled(heights_m: Floats) -> Floats:
    """(N, lanes), with unknown stretches drawn straight."""
    index, filled_m = np.arange(len(heights_m)), np.zeros(heights_m.shape)
    for lane, known in enumerate(np.isfinite(heights_m).T):
        if known.any():
            filled_m[:, lane] = np.interp(index, index[known], heights_m[known, lane])
    return filled_m
