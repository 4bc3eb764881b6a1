"""One simulated drive or flight: its sensors' data and its exact truth, at any frame or time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from depth_perception.arrays import Bytes, Floats
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.simulation.daylight import Daylight
from depth_perception.simulation.forest import Forest
from depth_perception.simulation.imaging import Imager, Render
from depth_perception.simulation.imu import ImuSamples, measure
from depth_perception.simulation.lidar import SWEEP_S, Livox, Scanner, Spinning, Sweep, scan
from depth_perception.simulation.mine import Mine
from depth_perception.simulation.randomness import Seed
from depth_perception.simulation.raycast import cast
from depth_perception.simulation.scene import Scene, World
from depth_perception.simulation.stage import Stage
from depth_perception.simulation.textures import draw_textures
from depth_perception.simulation.trajectory import Trajectory, smooth_poses
from depth_perception.simulation.voxels import voxelise
from depth_perception.simulation.weather import WEATHERS, Air

SCENES: dict[str, Callable[[Seed], Scene]] = {"mine": Mine, "forest": Forest}
LIDARS = ("spinning", "livox")
RINGS = 64
FRAME_S = SWEEP_S
RANGEFINDER_M = (0.1, 40.0)
EPOCH_NS = 1_700_000_000 * SECOND_NS
"""The stamp of time 0, which is that of the first image."""

# The sensors share a clock but no trigger: a sweep's middle comes 17 ms before its image.
_SWEEP_LEAD_S = 0.067
_IMU_SAMPLES_PER_FRAME = 10


def stamp_ns(time_s: float) -> int:
    return EPOCH_NS + round(time_s * SECOND_NS)


class Drive:
    """Frames may be asked for in any order; neighbouring ones are fastest.

    Frame n's image is taken at n * FRAME_S. `settings` holds the arguments, to make it again.
    """

    def __init__(
        self,
        scene: str = "mine",
        seed: int = 0,
        lidar: str = "spinning",
        rings: int = RINGS,
        width: int = 640,
        height: int = 400,
        weather: str = "clear",
    ) -> None:
        for name, choice, choices in (
            ("scene", scene, SCENES),
            ("lidar", lidar, LIDARS),
            ("weather", weather, WEATHERS),
        ):
            if choice not in choices:
                raise PerceptionError(f"unknown {name} '{choice}'; choose {' or '.join(choices)}")
        self.settings: dict[str, Any] = {
            "scene": scene,
            "seed": whole_number("seed", seed, 0, 2**63 - 1),
            "lidar": lidar,
            "rings": whole_number("rings", rings, 4, 128),
            "width": whole_number("width", width, 16, 4096),
            "height": whole_number("height", height, 16, 4096),
            "weather": weather,
        }
        self._seed = Seed(seed)
        self._scene = SCENES[scene](self._seed)
        self._world = World(self._scene)
        self.rig = self._scene.rig
        focal = float(max(width, height) / 2 / np.tan(np.radians(self.rig.camera_fov_deg / 2)))
        self.camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
        self._textures = draw_textures(self._seed)
        self._daylight = Daylight(self._seed, self._scene.shelter, weather)
        self._imager = Imager(self.camera, self._textures, self._daylight)
        self._scanner: Scanner = (
            Livox(self.rig.livox_fov_deg)
            if lidar == "livox"
            else Spinning(rings, self.rig.spinning_fov_deg)
        )

    def odom_from_base(self, time_s: ArrayLike) -> Floats:
        """The true pose, (4, 4) for one time and (..., 4, 4) for an array of them."""
        return smooth_poses(self._scene.waypoints, time_s)

    def odom_from_camera(self, time_s: ArrayLike) -> Floats:
        return self._mounted(self.rig.base_from_camera)(time_s)

    def odom_from_lidar(self, time_s: ArrayLike) -> Floats:
        return self._mounted(self.rig.base_from_lidar)(time_s)

    def render(self, frame: int) -> Render:
        time_s, random = frame * FRAME_S, self._seed.generator("image", frame)
        stage, air = self._stage(time_s), self._air(time_s)
        return self._imager.render(stage, air, self.odom_from_camera(time_s), random)

    def sweep(self, frame: int) -> Sweep:
        """The sweep during which this frame's image is taken."""
        start_s, random = frame * FRAME_S - _SWEEP_LEAD_S, self._seed.generator("sweep", frame)
        middle_s = start_s + SWEEP_S / 2
        world = self._stage(middle_s), self._air(middle_s), self._daylight.to_sun, self._textures
        return scan(self._scanner, *world, self.odom_from_lidar, start_s, random)

    def imu(self, frame: int) -> ImuSamples:
        """The samples from this frame's image up to the next one's."""
        time_s = (frame + np.arange(_IMU_SAMPLES_PER_FRAME) / _IMU_SAMPLES_PER_FRAME) * FRAME_S
        random = self._seed.generator("imu", frame)
        return measure(self._mounted(self.rig.base_from_imu), time_s, self._seed, random)

    def range_m(self, frame: int) -> float:
        """The rangefinder's reading at this frame's image; +Inf if nothing is within its reach."""
        if self.rig.base_from_rangefinder is None:
            raise PerceptionError("the lorry in the mine has no rangefinder")
        time_s = frame * FRAME_S
        pose = self._mounted(self.rig.base_from_rangefinder)(time_s)
        hit = cast(self._stage(time_s), pose[:3, 3], pose[:3, 0], RANGEFINDER_M[1])
        return float(hit.range_m[0] + self._seed.generator("range", frame).normal(0, 0.02))

    def ground_height_m(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """z of the bare ground in odom, under rocks and plants; NaN beyond the world's sides."""
        return self._scene.terrain.height_m(np.asarray(x, float), np.asarray(y, float))

    def voxels(
        self, origin_m: ArrayLike, voxel_m: float, shape: tuple[int, int, int], time_s: float
    ) -> Bytes:
        """`Label` ids indexed by x, y and z, in the box of odom whose lowest corner is `origin_m`.

        A voxel is occupied (not 0) if any surface crosses it or it lies under the ground.
        """
        corner_m = np.asarray(origin_m, float)
        if corner_m.shape != (3,) or not np.isfinite(corner_m).all():
            raise PerceptionError("the origin of a voxel grid must be three finite numbers")
        if not 0 < voxel_m < np.inf or len(shape) != 3 or min(shape) < 1:
            raise PerceptionError(
                "a voxel grid needs a positive voxel size and three positive sides"
            )
        stage = self._world.between(corner_m[0], corner_m[0] + shape[0] * voxel_m, time_s)
        return voxelise(stage, self._scene.terrain, corner_m, voxel_m, shape)

    def _mounted(self, base_from_sensor: Floats) -> Trajectory:
        return lambda time_s: self.odom_from_base(time_s) @ base_from_sensor

    def _air(self, time_s: float) -> Air:
        x_m = float(self.odom_from_base(time_s)[0, 3])
        return Air.around(self._daylight.weather, self._seed, self._scene.terrain, x_m, time_s)

    def _stage(self, time_s: float) -> Stage:
        return self._world.around(float(self.odom_from_base(time_s)[0, 3]), time_s)


def whole_number(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise PerceptionError(f"{name} must be a whole number from {least} to {most}, not {value}")
    return int(value)
