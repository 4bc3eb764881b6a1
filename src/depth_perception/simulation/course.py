"""Drives with one hazard on the route, to find out whether and when the maps report it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.arrays import Floats
from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import Transform
from depth_perception.sensors.clouds import Sweep
from depth_perception.simulation.drive import FRAME_S, Drive, stamp_ns
from depth_perception.simulation.forest import Forest
from depth_perception.simulation.labels import Label
from depth_perception.simulation.meshes import Mesh, boulder, join, tubes
from depth_perception.simulation.mine import Mine
from depth_perception.simulation.pit import LANE_M, Pit
from depth_perception.simulation.randomness import Seed
from depth_perception.simulation.scene import World
from depth_perception.simulation.stage import Instances, gather, place
from depth_perception.simulation.terrain import TILE_M, Paint
from depth_perception.simulation.traffic import HIP_M, SHOULDER_M, worker

HAZARDS = ("rock", "person", "pothole", "drop", "water", "ramp", "branch", "nothing")
ROCK_M, BRANCH_M, DROP_M, RAMP_GRADE = 0.3, 0.1, 10.0, 0.12
POTHOLE_M = (2.0, 0.3)
"""Length and width, then depth."""
WATER_M = 4.0
"""Its length; it spans the road, as the drop and the ramp do."""


class Course(Drive):
    """The branch is in the forest. The rest are on a mine road that has no other potholes.

    `hazard_m` (3,) is where the hazard begins, `at_m` along x from the start.
    """

    def __init__(self, hazard: str, seed: int, at_m: float, **settings: Any) -> None:
        if hazard not in HAZARDS:
            raise PerceptionError(f"unknown hazard '{hazard}'; choose from {', '.join(HAZARDS)}")
        super().__init__("forest" if hazard == "branch" else "mine", seed, **settings)
        del self.settings["scene"]  # The hazard chooses it.
        self.settings |= {"hazard": hazard, "at_m": float(at_m)}
        scene = (
            _Thicket(self._seed, at_m) if hazard == "branch" else _Road(self._seed, hazard, at_m)
        )
        self._scene, self._world, self.hazard_m = scene, World(scene), scene.hazard_m


def lidar_samples(drive: Drive, frames: int) -> Iterator[Transform | Sweep]:
    """What a bag would give the pipeline of the LiDAR and the odometry, without writing one."""
    yield Transform(stamp_ns(-FRAME_S), "base_link", "lidar", drive.rig.base_from_lidar, True)
    for frame in range(frames):
        times_s = (frame + np.linspace(-0.6 if frame else -2, 0.4, 10)) * FRAME_S
        for time_s, pose in zip(times_s.tolist(), drive.odom_from_base(times_s), strict=True):
            yield Transform(stamp_ns(time_s), "odom", "base_link", pose)
        sweep = drive.sweep(frame)
        yield Sweep(stamp_ns(sweep.start_s), "lidar", sweep.points_m, sweep.offsets_s, sweep.rings)


class _Ground(Pit):
    def __init__(self, seed: Seed, hazard: str, at_m: float, lane_m: float) -> None:
        super().__init__(seed)
        self._hazard, self._at_m, self._lane_m = hazard, at_m, lane_m

    def _pothole_m(self, x_m: Floats, across_m: Floats) -> Floats:
        side_m, depth_m = POTHOLE_M
        along = np.abs(x_m - self._at_m - side_m / 2) < side_m / 2
        inside = along & (np.abs(across_m - self._lane_m) < side_m / 2)
        return np.asarray(inside * depth_m * (self._hazard == "pothole"))

    def _shape_m(self, x_m: Floats, across_m: Floats) -> Floats:
        z_m, past_m = super()._shape_m(x_m, across_m), x_m - self._at_m
        if self._hazard == "ramp":
            z_m = z_m - self._grade_m(x_m) - self._bump_m(x_m, across_m)
            return np.asarray(z_m + RAMP_GRADE * np.logaddexp(0, past_m))
        return np.asarray(z_m - DROP_M * (past_m > 0) * (self._hazard == "drop"))

    def _paint(self, x_m: Floats, across_m: Floats, z_m: Floats) -> Paint:
        paint = super()._paint(x_m, across_m, z_m)
        water = (self._hazard == "water") & (np.abs(x_m - self._at_m - WATER_M / 2) <= WATER_M / 2)
        return paint._replace(gloss=np.where(water & (np.abs(across_m) < 11), 1.0, paint.gloss))


class _Road(Mine):
    def __init__(self, seed: Seed, hazard: str, at_m: float) -> None:
        super().__init__(seed)
        random = seed.generator("course")
        lane_m = float(self._side * LANE_M + self._wander_m(np.array(at_m)))
        self.terrain = _Ground(seed, hazard, at_m, lane_m)
        self.hazard_m = self.terrain.point_m(np.array([at_m]), lane_m)[0]
        self._things = []
        if hazard in ("rock", "person"):
            mesh = self._rock(random) if hazard == "rock" else _lying(random)
            turn = Rotation.from_euler("z", random.uniform(0, 2 * np.pi))
            self._things.append(place(len(self.models), self.hazard_m[None], turn))
            self.models.append(mesh)

    def _rock(self, random: np.random.Generator) -> Mesh:
        """It stands on the origin, and measures ROCK_M every way."""
        rock = boulder(random, self.terrain.rock_albedo)
        corners_m = rock.vertices[:, :3]
        corners_m[:] = (
            (corners_m - corners_m.min(0)) / np.ptp(corners_m, 0) - (0.5, 0.5, 0)
        ) * ROCK_M
        return rock

    def fixtures(self, tile: int) -> Instances:
        here = self._things if tile == self.hazard_m[0] // TILE_M else []
        return gather([super().fixtures(tile), *here])


def _lying(random: np.random.Generator) -> Mesh:
    """A worker on their back, 0.27 m high, centred over the origin."""
    body, leg, arm = worker(random)
    limbs = [(leg, HIP_M), (leg, HIP_M), (arm, SHOULDER_M), (arm, SHOULDER_M)]
    person = join([body, *(limb for limb, _ in limbs)])
    start = len(body.vertices)
    for index, (limb, joint_m) in enumerate(limbs):
        person.vertices[start:][: len(limb.vertices), :3] += np.multiply(
            joint_m, (1, (-1) ** index, 1)
        )
        start += len(limb.vertices)
    over = Rotation.from_euler("y", -np.pi / 2)
    person.vertices[:, :3] = over.apply(person.vertices[:, :3]) + np.array([0.9, 0, 0.13])
    person.vertices[:, 3:6] = over.apply(person.vertices[:, 3:6])
    return person


class _Thicket(Forest):
    def __init__(self, seed: Seed, at_m: float) -> None:
        super().__init__(seed)
        self.hazard_m = self._flight_path_m(np.array([at_m]))[0]
        ends_m = [(0, -3, -0.2), (0, 3, 0.2)]
        branch = self._add([tubes(ends_m, (BRANCH_M / 2,) * 2, (0.11, 0.08, 0.055), Label.BRANCH)])
        across = Rotation.from_euler("z", float(self.terrain.heading_rad(np.array(at_m))))
        self._branch = place(branch, self.hazard_m[None], across)

    def fixtures(self, tile: int) -> Instances:
        here = [self._branch] if tile == self.hazard_m[0] // TILE_M else []
        return gather([super().fixtures(tile), *here])
