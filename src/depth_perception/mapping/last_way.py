"""Which way a vehicle was going before it became too slow for its velocity to tell."""

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.mapping.evidence import is_reset
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.route import MOVING_MPS, spins

_STRIDE_M = 0.15
_FORWARDS = np.cos(np.radians(30))


class LastWay:
    def __init__(self) -> None:
        self._mark: tuple[int, Floats] | None = None  # An epoch, and a place in it
        self.in_body: Floats | None = None  # A unit vector; None if it is forwards

    def add(self, hazards: Hazards) -> None:
        vehicle = hazards.vehicle
        if self._mark and self._mark[0] == hazards.epoch:
            way_m = (vehicle.position_m - self._mark[1]) * [1, 1, hazards.config.vehicle.flies]
            if not (length_m := np.linalg.norm(way_m)) > _STRIDE_M:
                return
            forwards = way_m @ vehicle.forward > _FORWARDS * length_m
            body, way = hazards.config.vehicle, way_m @ vehicle.odom_from_base[:3, :3] / length_m
            drifts = body.flies and np.linalg.norm(vehicle.velocity_mps) <= MOVING_MPS
            if not drifts:
                self.in_body = None if forwards or spins(vehicle, body) else way
        elif self._mark and is_reset(hazards.epoch, self._mark[0]):
            self.in_body = None
        self._mark = hazards.epoch, vehicle.position_m
