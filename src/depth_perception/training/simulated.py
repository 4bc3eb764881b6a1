"""Examples from the simulator, whose mines and forests have shapes that simple solids lack."""

from collections.abc import Iterator

import numpy as np

from depth_perception.depth.anchors import Anchors, lidar_anchors
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.poses import invert
from depth_perception.simulation.drive import FRAME_S, Drive
from depth_perception.training import sensing
from depth_perception.training.examples import Examples, from_view
from depth_perception.training.recipe import FIRST_WORLD
from depth_perception.training.solids import SKY_INVERSE

_FRAMES = range(0, 90, 15)
_SCANS_PER_FRAME = 14
_PIXELS = 1000
_NOISE_M = 0.015


def simulated(seed: int, index: int) -> Iterator[Examples]:
    """One drive. Consecutive indices go through both scenes with both kinds of LiDAR."""
    random = np.random.default_rng([seed, index, 1])
    scene, lidar = ("mine", "forest")[index % 2], ("livox", "spinning")[index // 2 % 2]
    drive = Drive(scene, FIRST_WORLD + int(random.integers(2**32)), lidar, 128)
    for frame in _FRAMES:
        render, sweep = drive.render(frame), drive.sweep(frame)
        image = RectifiedImage(render.rgb, drive.camera)
        inverse = np.maximum(1 / render.depth_m, np.float32(SKY_INVERSE))
        times_s, firing = np.unique(sweep.start_s + sweep.offsets_s, return_inverse=True)
        camera_from_odom = invert(drive.odom_from_camera(frame * FRAME_S))
        poses = (camera_from_odom @ drive.odom_from_lidar(times_s))[firing, :3]
        points_m = np.einsum("nij,nj->ni", poses[..., :3], sweep.points_m) + poses[..., 3]
        band = sweep.rings
        if band is None:
            elevation_rad = np.arctan2(sweep.points_m[:, 2], np.hypot(*sweep.points_m[:, :2].T))
            band = np.digitize(
                elevation_rad, np.linspace(elevation_rad.min(), elevation_rad.max(), 64)
            )
        for _ in range(_SCANS_PER_FRAME):
            anchors: Anchors
            if random.random() < 0.15:
                anchors = sensing.track(random, inverse, np.zeros(inverse.shape, bool), render.rgb)
            else:
                every = random.choice((1, 2, 4, 4, 4) if lidar == "livox" else (1, 2, 4, 8, 8, 16))
                given = band % every == random.integers(every)
                anchors = lidar_anchors(points_m[given].astype(np.float32), drive.camera)
            guess = sensing.guess(random, inverse) if random.random() < 0.7 else None
            yield from from_view(random, image, anchors, guess, inverse, _NOISE_M, _PIXELS)
