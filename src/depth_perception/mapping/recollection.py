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
from depth_perception.mapping.evidence import Vehicle, is_reset
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.route import STATION_M, Route
from depth_perception.mapping.survey import Survey, survey_route
from depth_perception.sensors.ego_motion import LEVEL_FRAME

_LEAST_BLIND_M = 8.0
_MOST_MEMORIES = 4
_SHARES = (0.0, 0.5, 1.0)  # Of the way that the vehicle may have gone unmeasured.
_SLACK_M, _SLACK_RAD, _TIGHTEST_PER_M = 0.3, np.radians(5), 0.2


@dataclass(frozen=True)
class Memory:
    maps: Hazards
    guesses: Floats  # (N, 4, 4): where in those maps the vehicle may be by now
    ended: bool = False  # Until then, the present maps know all that still holds of these.

    @classmethod
    def of(cls, maps: Hazards) -> "Memory":
        return cls(maps, maps.vehicle.odom_from_base[None])

    @property
    def behind_m(self) -> float:
        return float(np.linalg.norm(self.guesses[0, :3, 3] - self.maps.vehicle.position_m))


class Recollection:
    """It keeps the maps from a few places along the way."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._state: tuple[Hazards, int, list[Memory]] | None = None

    def add(self, hazards: Hazards, time_ns: int) -> list[Memory]:
        """The memories that go with these maps, newest first. Later calls do not change them."""
        if hazards.frame == LEVEL_FRAME or not hazards.current:
            return []
        memories: list[Memory] = []
        # After a reset an operator has looked, and knows better.
        if self._state and not is_reset(hazards.epoch, self._state[0].epoch):
            last, last_ns, memories = self._state
            # Maps that began and ended in one place know nothing of the blind zone.
            worthwhile = memories[0].maps.epoch == last.epoch or memories[0].behind_m > 1
            if hazards.epoch != last.epoch and worthwhile:
                memories = [Memory.of(last), *memories]
            steps = self._steps(last, hazards, (time_ns - last_ns) / SECOND_NS)
            anew = _begins_anew(last, hazards)
            memories = [Memory(m.maps, m.guesses @ steps, m.ended or anew) for m in memories]
        if not memories or memories[0].behind_m > _blind_m(self._config) / 2:
            memories = [Memory.of(hazards), *memories]
        self._state = hazards, time_ns, memories[:_MOST_MEMORIES]
        return self._state[2]

    def _steps(self, before: Hazards, after: Hazards, elapsed_s: float) -> Floats:
        """(N, 4, 4): the vehicle's pose now, seen from where it was; several if in doubt."""
        told = poses.invert(before.vehicle.odom_from_base) @ after.vehicle.odom_from_base
        if before.epoch == after.epoch:
            return told[None]
        body, twist = self._config.vehicle, before.vehicle.twist
        unbraked_s = self._config.planner.stale_s + body.reaction_s
        if elapsed_s < 0:  # A clock has jumped, so any time may have passed.
            elapsed_s = np.inf
        if elapsed_s <= unbraked_s / 2:
            return _coasted(twist, elapsed_s)[None]
        # It has been advised to stop. Whoever drives on regardless is watching the way.
        speed_mps = float(np.linalg.norm(twist[:3]))
        longest_s = min(elapsed_s, unbraked_s + speed_mps / body.braking_mps2 / 2)
        way_m, turned_rad = np.linalg.norm([told[:3, 3], poses.rotation_vector(told)], axis=1)
        astray_m = np.linalg.norm(told[:3, 3] - way_m * twist[:3] / (speed_mps + 1e-9))
        if (
            before.frame == after.frame
            and speed_mps * unbraked_s / 4 <= way_m <= speed_mps * longest_s + _SLACK_M
            and turned_rad <= _SLACK_RAD + _TIGHTEST_PER_M * way_m
            and astray_m <= _SLACK_M + way_m * turned_rad
        ):
            return told[None]  # The odometry has only been silent.
        return np.array([_coasted(twist, share * longest_s) for share in _SHARES])


def amend(survey: Survey, hazards: Hazards, route: Route, memories: list[Memory]) -> Survey:
    """Of each unseen station nearby, the newest maps that knew it decide."""
    body = hazards.config.vehicle
    stations = round((_blind_m(hazards.config) + body.front_m + body.rear_m) / STATION_M)
    near = np.arange(len(survey.unseen)) < stations
    open_ = near & (survey.unseen | survey.creep)
    blocked, vouched = survey.blocked, np.zeros_like(near)
    for memory in memories:
        # A craft's blind start is patchy, so it needs the maps that it moved off by.
        if memory.maps is hazards or not (memory.ended or body.flies) or not open_.any():
            continue
        then = [_survey_then(memory.maps, at, hazards.vehicle, route) for at in memory.guesses]
        # It may as well be anywhere between two guesses.
        apart_m = np.linalg.norm(np.diff(memory.guesses[:, :3, 3], axis=0), axis=1)
        ahead = round(apart_m.max(initial=0) / STATION_M)
        in_the_way = _within(ahead, [each.blocked for each in then])
        unseen = _within(ahead, [each.unseen for each in then])
        blocked, vouched = blocked | (open_ & in_the_way), vouched | (open_ & ~unseen)
        open_ &= (unseen | _within(ahead, [each.creep for each in then])) & ~in_the_way
    unseen, creep = survey.unseen & ~vouched, survey.creep | vouched
    return replace(survey, blocked=blocked, unseen=unseen, creep=creep)


def _begins_anew(before: Hazards, after: Hazards) -> bool:
    """The elevation grid does so by itself when its node has been respawned."""
    if before.epoch != after.epoch or not (before.ground and after.ground):
        return before.epoch != after.epoch
    began_ns = after.ground.stamp_ns + round(after.ground.drift[0, 0] * SECOND_NS)
    return bool(began_ns > before.ground.stamp_ns + SECOND_NS // 100)


def _blind_m(config: Config) -> float:
    return max(config.planner.blind_start_m, _LEAST_BLIND_M)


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
