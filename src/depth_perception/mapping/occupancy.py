"""Rolling voxels of log odds, cleared along rays."""

from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.config import OccupancyConfig, VehicleConfig
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping import odds, rays
from depth_perception.mapping.evidence import Evidence, Timeline
from depth_perception.mapping.fading import fade
from depth_perception.mapping.grids import OCCUPIED, ElevationGrid, VoxelGrid
from depth_perception.mapping.naming import Naming
from depth_perception.mapping.rolling import RollingWindow
from depth_perception.mapping.sight import sky_reach
from depth_perception.mapping.voxel_classes import classify, lay_ground, rise_above
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.classes import OBSTACLE

_LOW_M = 0.6  # A lone, weak return that is no higher may be all that is seen of a rock.


@dataclass(frozen=True)
class Space:
    grid: VoxelGrid
    obstacles_m: Floats  # (N, 3): by geometry, whatever a segmenter calls them
    legend: Legend  # Of the grid's classes
    ground_classes: Bytes | None  # (x, y) like the grid, or UNLABELLED; None without labels


class OccupancyMap:
    """What `add` keeps depends on the evidence alone, not on the ground."""

    def __init__(self, config: OccupancyConfig, vehicle: VehicleConfig) -> None:
        size_m = (config.size_m, config.size_m, config.height_m)
        self._window = RollingWindow(config.voxel_m, size_m, config.ahead_m)
        self._vehicle, shape = vehicle, self._window.shape
        self._odds, self._marks = np.zeros(shape, np.int8), np.zeros(shape, np.uint8)
        self._details = np.zeros(self._odds.size, odds.DETAIL)
        self._found = np.empty(self._odds.size + 1, np.int32)
        self._solid: Integers = np.empty(0, np.int32)  # The flat indices of the positive odds.
        self._naming = Naming(self._window)
        self.timeline = Timeline()

    def add(self, evidence: Evidence) -> None:
        if self.timeline.has_ended(evidence):
            return
        if self.timeline.add(evidence):
            self._odds.fill(0)
            self._solid = self._solid[:0]
            self._naming.clear()
        window, marks, now_s = self._window, self._marks, self.timeline.seconds(evidence)
        if evidence is self.timeline.latest:
            turns = window.turns
            window.follow(evidence.vehicle, (self._odds, 0))
            self._naming.follow(evidence.vehicle)
            self._prune(turns - window.turns)
        state, per_m = (self._odds.reshape(-1), self._details, window.turns), 1 / window.cell_m
        sensor = (evidence.origin_m - window.origin_m) * per_m
        view = (sensor, evidence.rays_m, evidence.sigma_m, per_m)
        found = self._found
        chosen, count = rays.mark_returns(marks, view, evidence.doubtful, found)
        hits = found[:count]
        if evidence.from_camera:
            marks.put(hits, 0)
            risen, count = odds.spread_points(*state, marks, view, found, now_s)
        count = rays.mark_crossings(marks, view, chosen, found, count, round(now_s * 10))
        if evidence.from_camera:
            odds.apply_image(*state, marks.reshape(-1), found[:count], now_s)
        else:
            self._solid = self._naming.follow_movers(state, marks, self._solid, hits, sensor, now_s)
            risen = odds.apply_sweep(*state, marks.reshape(-1), found[:count], now_s)
        self._solid = np.concatenate([self._solid, risen])
        turn, sight_m = evidence.vehicle.odom_from_base[:3, :3].T.copy(), evidence.sight_m
        outlook = (sensor, turn, sight_m, sky_reach(sight_m), window.cell_m)
        fade(state, marks, self._solid, outlook, now_s, evidence.from_camera)
        self._prune()
        if evidence.view:
            fresh = evidence.view.stamp_ns == evidence.stamp_ns
            self._solid = self._naming.vote(
                evidence.view, state, marks, self._solid, now_s if fresh else None
            )

    def space(self, ground: ElevationGrid | None) -> Space:
        """With no ground, everything is an obstacle. There must have been evidence."""
        window, latest = self._window, self.timeline.latest
        found = self._solid
        details = self._details.take(found + window.turns, mode="wrap")
        cells = np.stack(np.unravel_index(found, window.shape)).T
        centres_m = window.origin_m + (cells + 0.5) * window.cell_m
        occupied = self._odds.take(found) >= odds.SURE
        classes = np.full(len(found), OBSTACLE, np.uint8)
        if ground and not self._vehicle.flies:
            tops_m = centres_m.copy("F")
            tops_m[:, 2] += ((details["top"] + 0.5) / rays.LEVELS - 0.5) * window.cell_m
            ground_s = (ground.stamp_ns - self.timeline.first.stamp_ns) / SECOND_NS
            tops_m[:, :2] -= window.cell_m / 100  # Off the corner where four cells meet.
            below_s = self._details.take(found + (window.turns - 1), mode="wrap")["seen_s"]
            below_s = np.maximum(below_s * (self._odds.take(found - 1) > 0), details["seen_s"])
            rise_m = rise_above(
                ground, tops_m, np.array([details["seen_s"], below_s], float) - ground_s
            )
            traversability = ground.sample(ground.layers["traversability"], tops_m)
            classes = classify(rise_m, traversability, self._vehicle, window.cell_m)
            occupied |= (details["flags"] == odds.BY_LIDAR) & (rise_m < _LOW_M)
        voxels = (self._odds < 0).view(np.uint8)
        held, legend = found[occupied], self._naming.legend
        voxels.put(held, OCCUPIED + classes[occupied])
        grid = VoxelGrid(
            latest.stamp_ns, latest.frame, window.origin_m, window.cell_m, voxels, legend.names
        )
        laid = lay_ground(grid, ground) if ground and not self._vehicle.flies else held[:0]
        under = self._naming.name(voxels, held, details[occupied], laid, ground)
        return Space(grid, centres_m[occupied & (classes == OBSTACLE)], legend, under)

    def _prune(self, back: int = 0) -> None:
        odds_flat = self._odds.reshape(-1)
        self._solid = odds.still_positive(odds_flat, self._solid, back % len(odds_flat))
