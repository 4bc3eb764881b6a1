"""Where the vehicle is about to go."""

from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.mapping.evidence import Vehicle

STATION_M = 0.1
_MOVING_MPS = 0.2
_TIGHTEST_PER_M = 0.5
_OFF_PATH_M = 2.0  # Further from its path, the vehicle is not following it.
_OFF_COURSE_RAD = np.radians(30)
_TANGENT_STATIONS = 5  # To each side; a grid planner's path zigzags.


@dataclass(frozen=True)
class Route:
    points_m: Floats  # (N, 3), STATION_M apart, from the vehicle on
    along: Floats  # (N, 3), the unit direction of travel
    backwards: bool
    planned: bool


def find_route(vehicle: Vehicle, path_m: Floats | None, length_m: float, *, flies: bool) -> Route:
    """Along the (N, 3) path and straight on from its end, or else along the present curve."""
    way_m = np.arange(0, length_m, STATION_M)
    axes = np.array([1, 1, flies])
    points_m = None if path_m is None else _along_path(vehicle.position_m, path_m, way_m, axes)
    if points_m is not None and not _is_taken(points_m, vehicle.velocity_mps * axes):
        points_m = None
    planned = points_m is not None
    if points_m is None:
        points_m = _along_curve(vehicle, way_m, axes)
    index = np.arange(len(way_m))
    ahead, behind = (
        np.clip(index + n, 0, index[-1]) for n in (_TANGENT_STATIONS, -_TANGENT_STATIONS)
    )
    along = points_m[ahead] - points_m[behind]
    along[np.linalg.norm(along, axis=1) < 1e-6] = vehicle.forward  # At a cusp.
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    return Route(points_m, along, bool(along[0] @ vehicle.forward < 0), planned)


def _is_taken(points_m: Floats, velocity_mps: Floats) -> bool:
    """A path outlives its goal, and says nothing of a vehicle that is driven another way."""
    first_m = points_m[min(2 * _TANGENT_STATIONS, len(points_m) - 1)] - points_m[0]
    speed_mps = np.linalg.norm(velocity_mps)
    least = np.cos(_OFF_COURSE_RAD) * speed_mps * np.linalg.norm(first_m)
    return bool(speed_mps <= _MOVING_MPS or first_m @ velocity_mps >= least)


def _along_curve(vehicle: Vehicle, way_m: Floats, axes: Floats) -> Floats:
    velocity_mps = vehicle.velocity_mps * axes
    speed_mps, along, curvature = float(np.linalg.norm(velocity_mps)), vehicle.forward, 0.0
    if speed_mps > _MOVING_MPS:
        along = (
            velocity_mps / speed_mps if axes[2] else along * np.copysign(1, along @ velocity_mps)
        )
        turning = vehicle.odom_from_base[2, :3] @ vehicle.twist[3:]
        if not axes[2]:
            curvature = float(np.clip(turning / speed_mps, -_TIGHTEST_PER_M, _TIGHTEST_PER_M))
    level = complex(*along[:2]) * np.exp(1j * curvature * way_m)
    steps_m = STATION_M * np.column_stack([level.real, level.imag, np.full(len(way_m), along[2])])
    return np.asarray(vehicle.position_m + np.cumsum(steps_m, axis=0) - steps_m)


def _along_path(here_m: Floats, path_m: Floats, way_m: Floats, axes: Floats) -> Floats | None:
    """None if the vehicle is off the path or at its end."""
    corners_m = (path_m - here_m) * axes
    legs_m = np.diff(corners_m, axis=0)
    lengths_m = np.linalg.norm(legs_m, axis=1)
    real = lengths_m > 1e-6
    if not real.any():
        return None
    starts_m, legs_m, lengths_m = corners_m[:-1][real], legs_m[real], lengths_m[real]
    share = np.clip(-np.einsum("ij,ij->i", starts_m, legs_m) / lengths_m**2, 0, 1)
    off_m = np.linalg.norm(starts_m + share[:, None] * legs_m, axis=1)
    leg, ends_m = int(off_m.argmin()), np.cumsum(lengths_m)
    done_m = ends_m[leg] - (1 - share[leg]) * lengths_m[leg]
    if off_m[leg] > _OFF_PATH_M or done_m > ends_m[-1] - STATION_M:
        return None
    beyond_m = corners_m[-1] + legs_m[-1] / lengths_m[-1] * way_m[-1]
    knots_m, places_m = (
        np.r_[0, ends_m, ends_m[-1] + way_m[-1]],
        np.vstack([starts_m, corners_m[-1], beyond_m]),
    )
    points_m = np.column_stack([np.interp(done_m + way_m, knots_m, each) for each in places_m.T])
    # The vehicle starts from where it is, and closes on the path.
    closing = np.clip(1 - way_m / (4 * off_m[leg] + STATION_M), 0, 1)
    return np.asarray(here_m + points_m - closing[:, None] * points_m[0])
