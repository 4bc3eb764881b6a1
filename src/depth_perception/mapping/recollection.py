"""What earlier maps knew of the ground that is too near for new maps ever to see.

Maps begin anew after a lost pose, a jump or a killed node. Without this, a vehicle that had
stopped for the fault could never move off again, or would forget the rock under its bumper.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from depth_perception.arrays import Floats, Mask
from depth_perception.config import Config
from depth_perception.geometry import poses
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.evidence import Vehicle
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.route import STATION_M, Route
from depth_perception.mapping.survey import Survey, survey_route
from depth_perception.sensors.ego_motion import LEVEL_FRAME

_LEAST_BLIND_M = 8.0
_MOST_RESETS = 1000  # Each adds one to the epoch, which otherwise changes at random.
_SHARES = (0.0, 0.5, 1.0)  # Of the way that the vehicle may have gone unmeasured.
_SLACK_M, _SLACK_RAD, _TIGHTEST_PER_M = 0.3, np.radians(5), 0.2


@dataclass(frozen=True)
class _Memory:
    maps: Hazards
    guesses: list[Floats]  # Where the vehicle may be in those maps, at the time of `latest`
    latest: Hazards
    latest_ns: int


class Recollection:
    """`add` and `amend` may run on different threads."""

    def __init__(self, config: Config) -> None:
        self._config, body = config, config.vehicle
        self._blind_m = max(config.planner.blind_start_m, _LEAST_BLIND_M) + body.front_m
        self._memory: _Memory | None = None

    def add(self, hazards: Hazards, time_ns: int) -> None:
        if hazards.frame == LEVEL_FRAME or not hazards.current:
            return
        old = self._memory
        if old and 0 < hazards.epoch - old.latest.epoch < _MOST_RESETS:
            old = None  # An operator has looked, and knows better.
        beginning = old and old.maps.epoch == hazards.epoch and not self._has_passed(old.maps)
        if not old or beginning or self._has_passed(hazards):
            self._memory = _Memory(hazards, [hazards.vehicle.odom_from_base], hazards, time_ns)
        else:
            steps = self._steps(old.latest, hazards, (time_ns - old.latest_ns) / SECOND_NS)
            pairs = zip(*np.broadcast_arrays(np.array(old.guesses), np.array(steps)), strict=True)
            self._memory = _Memory(old.maps, [at @ step for at, step in pairs], hazards, time_ns)

    def amend(self, survey: Survey, hazards: Hazards, route: Route) -> Survey:
        """Nearby unseen ground may be crept over if it was clear wherever the vehicle may be."""
        memory = self._memory
        if not memory or memory.latest is not hazards or memory.maps is hazards:
            return survey
        stations = round((self._blind_m + self._config.vehicle.rear_m) / STATION_M)
        blind = (survey.unseen | survey.creep) & (np.arange(len(survey.unseen)) < stations)
        if not blind.any():
            return survey
        then = [
            _survey_then(memory.maps, guess, hazards.vehicle, route) for guess in memory.guesses
        ]
        # It may as well be anywhere between two guesses.
        apart_m = np.linalg.norm(np.diff(memory.guesses, axis=0)[:, :3, 3], axis=1).max(initial=0)
        ahead = round(apart_m / STATION_M)
        blocked = blind & _within(ahead, [each.blocked for each in then])
        vouched = blind & ~_within(ahead, [each.unseen for each in then])
        return replace(
            survey,
            blocked=survey.blocked | blocked,
            unseen=survey.unseen & ~vouched,
            creep=survey.creep | vouched,
        )

    def _has_passed(self, maps: Hazards) -> bool:
        """Whether the vehicle has left the blind zone in which these maps began."""
        here_m = maps.vehicle.position_m
        forgotten = maps.ground and np.isnan(maps.ground.height_at(here_m[None, :2])).all()
        return bool(np.linalg.norm(here_m - maps.start_m) > self._blind_m and not forgotten)

    def _steps(self, before: Hazards, after: Hazards, elapsed_s: float) -> list[Floats]:
        """The vehicle's pose now, seen from where it was; several if that is in doubt."""
        told = poses.invert(before.vehicle.odom_from_base) @ after.vehicle.odom_from_base
        if before.epoch == after.epoch:
            return [told]
        body, twist = self._config.vehicle, before.vehicle.twist
        unbraked_s = self._config.planner.stale_s + body.reaction_s
        if elapsed_s <= unbraked_s / 2:
            return [_coasted(twist, elapsed_s)]
        # It has been advised to stop. Whoever drives on regardless is watching the way.
        speed_mps = float(np.linalg.norm(twist[:3]))
        longest_s = min(elapsed_s, unbraked_s + speed_mps / body.braking_mps2 / 2)
        way_m = np.linalg.norm(told[:3, 3])
        if (
            before.frame == after.frame
            and speed_mps * unbraked_s / 4 - _SLACK_M <= way_m <= speed_mps * longest_s + _SLACK_M
            and np.linalg.norm(poses.rotation_vector(told)) <= _SLACK_RAD + _TIGHTEST_PER_M * way_m
        ):
            return [told]  # The odometry has only been silent.
        return [_coasted(twist, share * longest_s) for share in _SHARES]


def _within(ahead: int, masks: list[Mask]) -> Mask:
    """By station: whether any mask is set there, or up to so many stations further on."""
    padded = np.r_[np.any(masks, axis=0), np.zeros(ahead, bool)]
    return np.asarray(sliding_window_view(padded, ahead + 1).any(axis=1))


def _coasted(twist: Floats, seconds: float) -> Floats:
    """Only yaw lasts; pitch and roll are bumps."""
    half_turn = poses.pose(poses.from_rotation_vector(twist[3:] * [0, 0, seconds / 2]))
    return np.asarray(half_turn @ poses.pose(np.eye(3), twist[:3] * seconds) @ half_turn)


def _survey_then(maps: Hazards, guess: Floats, vehicle: Vehicle, route: Route) -> Survey:
    then_from_now = guess @ poses.invert(vehicle.odom_from_base)
    turn = then_from_now[:3, :3]
    x, y, _ = turn @ vehicle.forward
    there = replace(vehicle, odom_from_base=guess, heading_rad=float(np.arctan2(y, x)))
    points_m = poses.transform(then_from_now, route.points_m)
    return survey_route(maps, there, replace(route, points_m=points_m, along=route.along @ turn.T))
