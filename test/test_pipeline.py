"""A network's usual mistakes, from its prior to the voxels."""

import zlib

import cv2
import numpy as np
import pytest

from depth_perception import pipeline
from depth_perception.config import Config
from depth_perception.geometry.poses import invert, transform
from depth_perception.geometry.projection import project
from depth_perception.inference.prior import Prior
from depth_perception.mapping.grids import VoxelGrid
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.images import Picture
from depth_perception.sensors.problems import Problems
from depth_perception.simulation.truth import Truth


class Careless:
    """It knows the scene, but puts the sky at 15 m and blurs every edge."""

    name, backend = "careless", "test"

    def __init__(self, depths_m):
        self._depths_m = depths_m

    def prepare(self, height, width):
        assert (height, width) == (200, 320)

    def __call__(self, rgb, focal_px):
        depth_m = self._depths_m[zlib.crc32(rgb)]
        inverse = 1 / np.where(np.isfinite(depth_m), depth_m, 15)
        return Prior(cv2.blur(inverse.astype(np.float32), (3, 3)), "relative")


@pytest.mark.parametrize("lidar", ["auto", "none"])
def test_a_near_sky_and_blurred_edges_leave_no_voxel_in_the_air(mine_bag, monkeypatch, lidar):
    config, truth = Config().updated({"topics.lidar": lidar}), Truth(mine_bag)
    with Bag(mine_bag, config) as bag:
        samples = [sample for record in bag.records(Problems()) for sample in record.samples]
    pictures = [sample for sample in samples if isinstance(sample, Picture)]
    depths_m = {zlib.crc32(p.rgb()): truth.frame(n).depth_m for n, p in enumerate(pictures)}
    monkeypatch.setattr(pipeline, "load_network", lambda *_, **__: (Careless(depths_m), ""))
    steps = pipeline.Pipeline(config)
    steps.load_model(has_lidar=lidar == "auto")
    results = (result for sample in [*samples, None] for result in steps.process(sample))
    *_, grid = (result for result in results if isinstance(result, VoxelGrid))
    drive = truth.drive()
    centres_m = grid.occupied()[0]
    seen = project(transform(invert(drive.odom_from_camera(1.1)), centres_m), drive.camera)
    true_m = np.nan_to_num(truth.frame(11).depth_m, posinf=1e3)
    nearest_m = cv2.erode(true_m, np.ones((9, 9), np.uint8))[seen.row, seen.column]
    assert len(nearest_m) > 300
    assert np.count_nonzero(seen.depth_m < 0.7 * nearest_m) == 0
