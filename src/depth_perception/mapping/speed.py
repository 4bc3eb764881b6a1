"""The greatest speed from which the vehicle can still meet every limit along its route."""

from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import Config, VehicleConfig
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.last_way import LastWay
from depth_perception.mapping.recollection import Memory, Recollection, amend
from depth_perception.mapping.route import (
    MOVING_MPS,
    STATION_M,
    Route,
    find_route,
    free_route,
    leads,
)
from depth_perception.mapping.survey import CREEP_MPS, survey_route
from depth_perception.sensors.ego_motion import LEVEL_FRAME
from depth_perception.sensors.gravity import GRAVITY_M_S2

ADVICE_PERIOD_NS = SECOND_NS // 10
_MARGIN_M = 0.5  # Left between the stopped vehicle and unseen ground.
_SPEEDS = 200
_TOP_SPEED, _BUMP, _BLIND_START = "top speed", "bump", "blind start"
_CAMERA_ONLY, _DESCENT = "camera only", "descent"
_OBSTACLE, UNSEEN, STALE = "obstacle", "unseen", "stale"


@dataclass(frozen=True)
class SpeedAdvice:
    """The fields of the SpeedAdvice message, which documents them."""

    stamp_ns: int
    speed_mps: float
    max_speed_mps: float
    stop: bool
    reason: str
    clear_m: float
    age_s: float
    follows_path: bool


class Adviser:
    """Keeps the newest maps and their age. Times are on any one clock that never stands still.

    `add` and `advise` may run on different threads.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        # With the time at which their oldest input was measured
        self._newest: tuple[Hazards, int, list[Memory]] | None = None
        self._recollection, self._last_way = Recollection(config), LastWay()

    @property
    def frame(self) -> str:
        """Of the maps; empty before the first."""
        return self._newest[0].frame if self._newest else ""

    def add(self, hazards: Hazards, time_ns: int) -> None:
        """`time_ns` is that of its stamp. Maps whose stamps stand still grow old all the same."""
        measured_ns = time_ns - (hazards.stamp_ns - hazards.fresh_ns)
        if self._newest and self._newest[0].fresh_ns == hazards.fresh_ns:
            measured_ns = self._newest[1]
        self._last_way.add(hazards)
        self._newest = hazards, measured_ns, self._recollection.add(hazards, time_ns)

    def replanned(self) -> None:
        """A new path has come, so the vehicle will not go on as it last went."""
        self._last_way.in_body = None

    def advise(self, time_ns: int, stamp_ns: int, path_m: Floats | None = None) -> SpeedAdvice:
        """The advice bears `stamp_ns`. The (N, 3) path is in the maps' frame."""
        age_s, top_mps, reason = np.inf, self._config.vehicle.max_speed_mps, STALE
        if newest := self._newest:
            hazards, measured_ns, memories = newest
            age_s = max(time_ns - measured_ns, 0) / SECOND_NS
            if hazards.current and age_s <= self._config.planner.stale_s:
                if hazards.frame != LEVEL_FRAME and not hazards.vehicle.unlinked:
                    return self._on_its_way(hazards, memories, path_m, stamp_ns, age_s)
                reason = UNSEEN  # Without a pose, it may be moving any way at all.
        return SpeedAdvice(stamp_ns, 0.0, top_mps, True, reason, 0.0, age_s, False)

    def _on_its_way(
        self,
        hazards: Hazards,
        earlier: list[Memory],
        path_m: Floats | None,
        stamp_ns: int,
        age_s: float,
    ) -> SpeedAdvice:
        """Stopping for what is behind or beside it must not lift that stop."""
        config, vehicle, way = self._config, hazards.vehicle, self._last_way.in_body
        sized = config.occupancy if config.vehicle.flies else config.elevation
        length_m = sized.size_m / 2 + sized.ahead_m
        ahead = find_route(vehicle, path_m, length_m, config.vehicle)
        if way is not None and np.linalg.norm(vehicle.velocity_mps) <= MOVING_MPS:
            way = vehicle.odom_from_base[:3, :3] @ way
            route = free_route(vehicle, way, 0.0, length_m, config.vehicle)
            held = _advise(hazards, earlier, route, stamp_ns, age_s)
            by_path = ahead.planned and leads(path_m, vehicle.position_m, way, config.vehicle)
            if held.stop and held.reason == _OBSTACLE and not by_path:
                return held
        return _advise(hazards, earlier, ahead, stamp_ns, age_s)


def _advise(
    hazards: Hazards, earlier: list[Memory], route: Route, stamp_ns: int, age_s: float
) -> SpeedAdvice:
    config, body = hazards.config, hazards.config.vehicle
    survey = amend(survey_route(hazards, hazards.vehicle, route), hazards, route, earlier)
    end = int(np.r_[survey.blocked | survey.unseen, True].argmax())
    room, gap = end - round(_MARGIN_M / STATION_M), round(config.planner.stop_short_m / STATION_M)
    at_end = UNSEEN
    if survey.blocked[: end + gap].any():
        at_end, room = _OBSTACLE, min(room, int(survey.blocked.argmax()) - gap)
    last = max(room - 1, 0)
    limits_mps = np.where(survey.creep, CREEP_MPS, survey.bump_mps)[: last + 1]
    limits_mps[last] = 0
    gone_m = float(np.linalg.norm(hazards.vehicle.velocity_mps)) * age_s
    speed_mps, station = _fastest(limits_mps, survey.descent_m[: last + 1], gone_m, body)
    if station is None:
        reason = _TOP_SPEED
    else:
        reason = at_end if station == last else _BLIND_START if survey.creep[station] else _BUMP
    if not speed_mps and _fastest(limits_mps, np.zeros(last + 1), gone_m, body)[0] > CREEP_MPS / 2:
        reason = _DESCENT
    if hazards.camera_only and speed_mps > config.planner.camera_only_mps:
        speed_mps, reason = config.planner.camera_only_mps, _CAMERA_ONLY
    clear_m = max(end * STATION_M - gone_m, 0.0)
    return SpeedAdvice(
        stamp_ns,
        speed_mps,
        body.max_speed_mps,
        not speed_mps,
        reason,
        clear_m,
        age_s,
        route.planned,
    )


def _fastest(
    limits_mps: Floats, descent_m: Floats, gone_m: float, body: VehicleConfig
) -> tuple[float, int | None]:
    """By energy, which must never exceed what a station allows; and the station that decides."""
    way_m = np.maximum(np.arange(len(limits_mps)) * STATION_M - gone_m, 0)
    speeds_mps = np.linspace(0, body.max_speed_mps, _SPEEDS + 1)[1:, None]
    grades = np.diff(descent_m, prepend=0) / STATION_M
    pull_mps2 = GRAVITY_M_S2 * np.maximum.accumulate(grades)
    braked_m = way_m - speeds_mps * body.reaction_s - pull_mps2 * body.reaction_s**2 / 2
    gained = GRAVITY_M_S2 * descent_m - body.braking_mps2 * np.maximum(braked_m, 0)
    # A driver holds a speed against the slope; only the stop is planned as if coasting into it.
    gained[:, :-1] = np.minimum(gained[:, :-1], 0)
    too_fast = ~(speeds_mps**2 + 2 * gained <= limits_mps**2 + 1e-9)  # NaN is too fast.
    if not too_fast.any():
        return body.max_speed_mps, None
    first = int(too_fast.any(axis=1).argmax())
    return float(speeds_mps[first - 1, 0]) if first else 0.0, int(too_fast[first].argmax())
