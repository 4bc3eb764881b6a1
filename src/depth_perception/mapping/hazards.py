"""The two maps as a planner needs them: what to keep off, and what is known to be clear."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats, kernel
from depth_perception.config import Config
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.evidence import Timeline, Vehicle
from depth_perception.mapping.grids import ElevationGrid
from depth_perception.mapping.occupancy import Space
from depth_perception.semantics.class_set import MUD, WATER

UNSEEN, LETHAL = -1, 100
_DEAREST = 90  # Of drivable ground. Nav2 takes 99 for a collision.
_CLEARING_RAYS = 1440
_NEVER_NS = 3600 * SECOND_NS  # The age of maps that have not seen anything.
Costs = NDArray[np.int8]


@dataclass(frozen=True)
class Hazards:
    """`ground` is None for a craft that flies, and while there is no elevation grid to match."""

    stamp_ns: int
    frame: str
    fresh_ns: int  # The stamp of the oldest input that it relies on
    vehicle: Vehicle
    space: Space
    ground: ElevationGrid | None
    start_m: Floats  # (3,): where the sensor was when the maps began
    blind_start_m: float  # How far from there unseen ground may be crept over
    config: Config
    epoch: int  # Places in maps of different epochs cannot be compared
    camera_only: bool

    @property
    def current(self) -> bool:
        """Whether every input that it needs has kept up with the newest."""
        lag_s = (self.stamp_ns - self.fresh_ns) / SECOND_NS
        return (
            bool(self.config.vehicle.flies or self.ground) and lag_s <= self.config.planner.stale_s
        )

    @property
    def empty(self) -> bool:
        """Whether an input that it needs has measured nothing yet."""
        return self.stamp_ns - self.fresh_ns >= _NEVER_NS

    @cached_property
    def costs(self) -> Costs | None:
        """On the elevation grid's cells: UNSEEN, 0 to 90 if drivable, or LETHAL."""
        if not (ground := self.ground):
            return None
        corners = (self.space.obstacles_m[:, :2] - ground.origin_m[:2]) / ground.cell_m
        side = self.space.grid.voxel_m / ground.cell_m
        costs = _costs(ground.layers["traversability"], corners - side / 2, side)
        if (least := self._least_costs) is not None:
            np.maximum(costs, least, out=costs, where=(costs != UNSEEN) | (least == LETHAL))
        return costs

    @cached_property
    def _least_costs(self) -> Costs | None:
        """Of mud and water, on the same cells. A label can raise a cost and never lower it."""
        grid, ground, wet = self.space.grid, self.ground, self.config.semantics
        if not ground or (classes := self.space.ground_classes) is None:
            return None
        table = np.zeros(256, np.int8)
        for kind, cost in ((MUD, wet.mud_cost), (WATER, wet.water_cost)):
            table[self.space.legend.any_of(kind)] = cost if cost <= _DEAREST else LETHAL
        least = np.pad(table.take(classes), 1)
        for axis, side in enumerate(ground.layers["height"].shape):
            centres_m = ground.origin_m[axis] + (np.arange(side) + 0.5) * ground.cell_m
            columns = np.floor((centres_m - grid.origin_m[axis]) / grid.voxel_m).astype(int)
            least = least.take(columns + 1, axis, mode="clip")
        return least

    def obstacles_m(self) -> Floats:
        """(N, 3): what stands in the way, and holes, brinks, steps and steep ground."""
        if not (ground := self.ground):
            return self.space.obstacles_m
        barred = ground.layers["traversability"] == 0
        if self._least_costs is not None:
            barred |= self._least_costs == LETHAL
        cells = np.stack(np.divmod(np.flatnonzero(barred), barred.shape[1]), 1)
        xy_m = ground.origin_m[:2] + (cells + 0.5) * ground.cell_m
        z_m = np.nan_to_num(ground.height_at(xy_m), nan=self.vehicle.position_m[2])
        return np.vstack([self.space.obstacles_m, np.column_stack([xy_m, z_m])])

    def clearing_m(self) -> Floats:
        """(N, 3): the ends of level rays from the vehicle that cross nothing but clear ground."""
        if self.costs is None or not (ground := self.ground):
            return np.empty((0, 3))
        body, here_m = self.config.vehicle, self.vehicle.position_m
        places = (np.array([here_m, self.start_m]) - ground.origin_m)[:, :2] / ground.cell_m
        radii_m = min(body.front_m, body.rear_m, body.width_m / 2), self.blind_start_m
        ends = _clear_reach(self.costs, places, np.divide(radii_m, ground.cell_m))
        xy_m = ground.origin_m[:2] + ends * ground.cell_m
        return np.column_stack([xy_m, np.full(len(xy_m), here_m[2])])


def find_hazards(
    timeline: Timeline, space: Space, ground: ElevationGrid | None, config: Config
) -> Hazards:
    """Other sensors do not keep the maps fresh for a LiDAR that has stopped."""
    latest, ground = timeline.latest, None if config.vehicle.flies else ground
    seen_ns = timeline.sweep_ns if timeline.needs_lidar else timeline.seen_ns
    if seen_ns is None:
        seen_ns = timeline.first.stamp_ns - _NEVER_NS
    fresh_ns = min(
        seen_ns, ground.stamp_ns if ground else latest.stamp_ns, *timeline.lidars_ns.values()
    )
    start = timeline.first.origin_m, config.planner.blind_start_m * timeline.first.checked_start
    maps = latest.vehicle, space, ground
    origin = latest.epoch, timeline.sweep_ns is None
    return Hazards(latest.stamp_ns, latest.frame, fresh_ns, *maps, *start, config, *origin)


@kernel
def _costs(traversability: Floats, corners: Floats, side: float) -> Costs:
    """With squares of `side` cells made lethal, from their (N, 2) least corners."""
    nx, ny = traversability.shape
    costs = np.empty((nx, ny), np.int8)
    for i in range(nx):
        for j in range(ny):
            ease = traversability[i, j]
            costs[i, j] = (
                int(_DEAREST * (1 - ease) ** 2) if ease > 0 else LETHAL if ease == 0 else UNSEEN
            )
    for n in range(len(corners)):
        u, v = corners[n, 0] + 0.01, corners[n, 1] + 0.01
        for i in range(max(math.floor(u), 0), min(math.ceil(u + side - 0.02), nx)):
            for j in range(max(math.floor(v), 0), min(math.ceil(v + side - 0.02), ny)):
                costs[i, j] = LETHAL
    return costs


@kernel
def _clear_reach(costs: Costs, places: Floats, radii: Floats) -> Floats:
    """In cells. Unseen ground is crossed only under the vehicle and around the start."""
    ends, count = np.empty((_CLEARING_RAYS, 2)), 0
    for ray in range(_CLEARING_RAYS):
        cos, sin = (
            math.cos(2 * math.pi * ray / _CLEARING_RAYS),
            math.sin(2 * math.pi * ray / _CLEARING_RAYS),
        )
        reach = 0
        for step in range(sum(costs.shape)):
            u, v = places[0, 0] + step * cos, places[0, 1] + step * sin
            if not (0 <= u < costs.shape[0] and 0 <= v < costs.shape[1]):
                break
            cost = costs[int(u), int(v)]
            if step < radii[0]:
                continue
            if UNSEEN < cost < LETHAL:
                reach = step
            elif (
                cost == LETHAL or reach or math.hypot(u - places[1, 0], v - places[1, 1]) > radii[1]
            ):
                break
        if reach > 2:  # Two cells short, as a costmap's own may be coarser.
            ends[count, 0], ends[count, 1] = (
                places[0, 0] + (reach - 2) * cos,
                places[0, 1] + (reach - 2) * sin,
            )
            count += 1
    return ends[:count]
