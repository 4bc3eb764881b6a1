"""Where the vehicle is about to go."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import VehicleConfig
from depth_perception.mapping.evidence import Vehicle

STATION_M = 0.1
MOVING_MPS = 0.2
_TIGHTEST_PER_M = 0.5
_OFF_PATH_M = 2.0  # Further from its path, the vehicle is not following it.
_OFF_COURSE_RAD = np.radians(30)
_TANGENT_STATIONS = 5  # To each side; a grid planner's path zigzags.
_CUSP_M = 0.3  # To each side; a lesser step back is a flaw in the path.
_STEERED_M = 1.0  # Within this, its heading becomes the path's.


@dataclass(frozen=True)
class Route:
    points_m: Floats  # (N, 3), STATION_M apart, from the vehicle on
    along: Floats  # (N, 3), unit: where the leading end of the body points
    backwards: bool
    planned: bool


def find_route(
    vehicle: Vehicle, path_m: Floats | None, length_m: float, body: VehicleConfig
) -> Route:
    """Along the (N, 3) path and straight on from its end, or else along the present curve."""
    way_m = np.arange(0, length_m, STATION_M)
    velocity_mps = vehicle.velocity_mps * [1, 1, body.flies]
    points_m = None if path_m is None else _along_path(vehicle.position_m, path_m, way_m, body)
    if points_m is not None and _is_taken(points_m, velocity_mps):
        route = _through(points_m, vehicle, planned=True)
        return route if body.flies else _steered(route, vehicle, way_m)
    speed_mps = float(np.linalg.norm(velocity_mps))
    if speed_mps <= MOVING_MPS:
        return free_route(vehicle, vehicle.forward, 0.0, length_m, body)
    turning_rad_s = 0 if body.flies else vehicle.odom_from_base[2, :3] @ vehicle.twist[3:]
    curvature = float(np.clip(turning_rad_s / speed_mps, -_TIGHTEST_PER_M, _TIGHTEST_PER_M))
    way: Floats = velocity_mps / speed_mps
    if spins(vehicle, body):
        way = vehicle.forward * np.copysign(1, way @ vehicle.forward)
    return free_route(vehicle, way, curvature, length_m, body)


def free_route(
    vehicle: Vehicle, way: Floats, curvature_per_m: float, length_m: float, body: VehicleConfig
) -> Route:
    """Off in the unit direction `way`. On the ground, a little to the side is only noise."""
    way_m, ahead = np.arange(0, length_m, STATION_M), float(way @ vehicle.forward)
    axis = vehicle.forward * np.copysign(1, ahead)
    crabs = not body.flies and abs(ahead) < np.cos(_OFF_COURSE_RAD)
    way, turns = way if body.flies or crabs else axis, np.exp(1j * curvature_per_m * way_m)

    def turned(vector: Floats) -> Floats:
        level = complex(*vector[:2]) * turns
        return np.column_stack([level.real, level.imag, np.full(len(way_m), vector[2])])

    steps_m = STATION_M * turned(way)
    points_m = vehicle.position_m + np.cumsum(steps_m, axis=0) - steps_m
    if crabs:
        return Route(points_m, turned(axis), ahead < 0, planned=False)
    return _through(points_m, vehicle, planned=False)


def spins(vehicle: Vehicle, body: VehicleConfig) -> bool:
    """It turns about a point under its body, so the way that its base frame goes says little."""
    swing_mps = abs(vehicle.twist[5]) * max(body.front_m, body.rear_m)
    return bool(
        not body.flies and abs(vehicle.twist[0]) < MOVING_MPS and swing_mps > abs(vehicle.twist[1])
    )


def leads(path_m: Floats | None, here_m: Floats, way: Floats, body: VehicleConfig) -> bool:
    """Whether the path passes here in the unit direction `way`."""
    if path_m is None:
        return False
    _, legs_m, lengths_m, _, off_m = _legs((path_m - here_m) * [1, 1, body.flies])
    return bool(((off_m < _CUSP_M) & (legs_m @ way > np.cos(_OFF_COURSE_RAD) * lengths_m)).any())


def _legs(corners_m: Floats) -> tuple[Floats, ...]:
    """Of each: its start, vector and length, and at what share and distance it passes zero."""
    legs_m = np.diff(corners_m, axis=0)
    lengths_m = np.linalg.norm(legs_m, axis=1)
    real = lengths_m > 1e-6
    starts_m, legs_m, lengths_m = corners_m[:-1][real], legs_m[real], lengths_m[real]
    share = np.clip(-np.einsum("ij,ij->i", starts_m, legs_m) / lengths_m**2, 0, 1)
    off_m = np.linalg.norm(starts_m + share[:, None] * legs_m, axis=1)
    return starts_m, legs_m, lengths_m, share, off_m


def _through(points_m: Floats, vehicle: Vehicle, *, planned: bool) -> Route:
    index = np.arange(len(points_m))
    ahead, behind = (
        np.clip(index + n, 0, index[-1]) for n in (_TANGENT_STATIONS, -_TANGENT_STATIONS)
    )
    along = points_m[ahead] - points_m[behind]
    along[np.linalg.norm(along, axis=1) < 1e-6] = vehicle.forward
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    return Route(points_m, along, bool(along[0] @ vehicle.forward < 0), planned)


def _steered(route: Route, vehicle: Vehicle, way_m: Floats) -> Route:
    """A kink in the path does not swing the body round at once; a sharp turn is on the spot."""
    axis = -vehicle.forward if route.backwards else vehicle.forward
    if route.along[0] @ axis < np.cos(_OFF_COURSE_RAD):
        return route
    along = axis + (route.along - axis) * np.minimum(way_m / _STEERED_M, 1)[:, None]
    return replace(route, along=along / np.linalg.norm(along, axis=1, keepdims=True))


def _is_taken(points_m: Floats, velocity_mps: Floats) -> bool:
    """A path outlives its goal, and says nothing of a vehicle that is driven another way."""
    first_m = points_m[min(2 * _TANGENT_STATIONS, len(points_m) - 1)] - points_m[0]
    speed_mps = np.linalg.norm(velocity_mps)
    least = np.cos(_OFF_COURSE_RAD) * speed_mps * np.linalg.norm(first_m)
    return bool(speed_mps <= MOVING_MPS or first_m @ velocity_mps >= least)


def _along_path(
    here_m: Floats, path_m: Floats, way_m: Floats, body: VehicleConfig
) -> Floats | None:
    """None if the vehicle is off the path or at its end."""
    corners_m = (path_m - here_m) * [1, 1, body.flies]
    starts_m, legs_m, lengths_m, share, off_m = _legs(corners_m)
    if not len(legs_m):
        return None
    leg, ends_m = int(off_m.argmin()), np.cumsum(lengths_m)
    done_m = ends_m[leg] - (1 - share[leg]) * lengths_m[leg]
    if off_m[leg] > _OFF_PATH_M or done_m > ends_m[-1] - STATION_M:
        return None
    beyond_m = corners_m[-1] + legs_m[-1] / lengths_m[-1] * way_m[-1]
    knots_m, places_m = (
        np.r_[0, ends_m, ends_m[-1] + way_m[-1]] - done_m,
        np.vstack([starts_m, corners_m[-1], beyond_m]),
    )
    points_m = _to_next_cusp(
        lambda at_m: np.column_stack([np.interp(at_m, knots_m, each) for each in places_m.T]), way_m
    )
    # The vehicle starts from where it is, and closes on the path.
    closing = np.clip(1 - way_m / (4 * off_m[leg] + body.front_m + body.rear_m + STATION_M), 0, 1)
    return np.asarray(here_m + points_m - closing[:, None] * points_m[0])


def _to_next_cusp(places_m: Callable[[Floats], Floats], way_m: Floats) -> Floats:
    """The path ends there for now, as the body does not turn round. One at hand is behind it."""
    before_m, here_m, after_m = (places_m(way_m + by_m) for by_m in (-_CUSP_M, 0, _CUSP_M))
    turns_back = np.einsum("ij,ij->i", here_m - before_m, after_m - here_m) < -(_CUSP_M**2) / 2
    start_m = way_m[turns_back & (way_m < _CUSP_M)].max(initial=0)
    later = turns_back & (way_m > start_m + _CUSP_M)
    if not later.any():
        return places_m(start_m + way_m)
    cusp = later.argmax()
    past_m = np.maximum(start_m + way_m - way_m[cusp], 0)
    onward = (here_m[cusp] - before_m[cusp]) / np.linalg.norm(here_m[cusp] - before_m[cusp])
    return np.asarray(places_m(start_m + way_m - past_m) + past_m[:, None] * onward)
