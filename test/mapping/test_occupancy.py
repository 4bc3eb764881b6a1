import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mapping.yard import Yard, box

from depth_perception.config import load_config
from depth_perception.mapping.grids import FREE, OCCUPIED, ElevationGrid, VoxelGrid
from depth_perception.mapping.voxel_classes import lay_ground

WALL = box((20.05, 21), (-30, 30), (0, 9))
POST = box((10.05, 10.6), (-0.4, 0.4), (0, 3))
BRANCH = box((10.05, 10.2), (-0.4, 0.4), (2.6, 2.8))


def test_free_occupied_and_unknown_are_kept_apart():
    yard = Yard(POST, WALL).drive(1)
    along = [yard.voxel(x, 0.1, 1.5) for x in (-3, 6, 10.1, 13)]
    assert along == ["unknown", "free", "obstacle", "unknown"]
    assert "drivable ground" in [yard.voxel(7, 0.1, z) for z in (-0.1, 0.1)]


def test_a_walker_is_an_obstacle_at_once_and_leaves_no_trail():
    yard = Yard(WALL).drive(6)
    for y_m in np.arange(-3, 3, 0.3):
        yard.boxes = [WALL, box((10.05, 10.4), (y_m, y_m + 0.4), (0, 1.8))]
        assert yard.drive(1, 0.02).voxel(10.1, y_m + 0.2, 1.1) == "obstacle"
    obstacles_m = yard.hazards.obstacles_m()
    assert obstacles_m[obstacles_m[:, 0] < 19, 1].min() > 0.5


def test_dust_leaves_no_trail_and_a_person_inside_it_stays():
    yard, random = Yard(WALL).drive(4), np.random.default_rng(0)
    yard.boxes.append(POST)
    for _ in range(5):
        yard.map(yard.sweep(random.uniform((5, -3, -1.2), (11, 3, 1), (150, 3))))
        assert yard.voxel(10.1, 0.1, 1.1) == "obstacle"
    obstacles_m = yard.drive(3).hazards.obstacles_m()
    assert np.abs(obstacles_m[obstacles_m[:, 0] < 19, 1]).max() < 0.9


@pytest.mark.parametrize(("sensor", "flies"), [("sweep", False), ("sweep", True), ("image", False)])
def test_a_lorry_that_leaves_only_sky_behind_it_clears_but_not_at_once(sensor, flies):
    yard = Yard(box((10.05, 14), (-2, 2), (0, 4)), settings={"vehicle.flies": flies}).drive(5)
    yard.boxes, states = [], []
    for _ in range(12):
        yard.stamp_ns += 10**8
        states.append(yard.map(getattr(yard, sensor)()).voxel(10.1, 0.1, 2.7))
    assert set(states[:8]) == {"obstacle"}
    assert states[-1] == "unknown"
    assert yard.space.occupied()[0][:, 2].max() < 2  # The horizon


@pytest.mark.parametrize(
    ("boxes", "mud", "flies"),
    [
        ([POST], (-0.3, 1), False),
        ([POST], (-0.3, 1), True),
        ([POST], (0, 1), True),
        ([POST, WALL], (-0.3, 0.2), False),
        ([BRANCH, WALL], (-0.05, 0.2), True),
        ([box((10.05, 10.2), (-5, 5), (2.6, 2.8))], (-0.05, 1), True),
    ],
    ids=[
        "post",
        "post from a craft",
        "its top",
        "before a wall",
        "branch",
        "cable against the sky",
    ],
)
def test_mud_on_the_lidar_clears_nothing_that_it_hides(boxes, mud, flies):
    """`mud` is the slopes between which the rays ahead return nothing."""
    yard = Yard(*boxes, settings={"vehicle.flies": flies}).drive(2)
    hidden_m, placed = yard.hazards.space.obstacles_m, yard.placed()
    hidden_m = hidden_m[hidden_m[:, 2] > 0.5]
    x_m, y_m, z_m = placed.rays_m.T
    seen = (np.abs(y_m / x_m) > 0.2) | (z_m / x_m < mud[0]) | (z_m / x_m > mud[1])
    placed = replace(placed, sweep=placed.sweep.select(seen), rays_m=placed.rays_m[seen])
    muddy = yard.pipeline.witness.sweep(placed)
    for _ in range(4):
        yard.map(replace(muddy, stamp_ns=yard.stamp_ns)).stamp_ns += 9 * 10**8
    assert yard.voxel(10.1, 0.1, 2.7) == "obstacle"
    assert (yard.space.at(hidden_m) >= OCCUPIED).all()


def test_camera_evidence_is_spread_by_its_sigma_and_a_guess_marks_nothing():
    def thickness(error):
        yard = Yard(POST)
        for _ in range(4):
            yard.map(yard.image(error=error))
        return sum(yard.voxel(x, 0.1, 1.9) == "obstacle" for x in np.arange(5.1, 20, 0.2))

    assert thickness(0.01) == 1
    assert 1 < thickness(0.08) < 8
    assert thickness(0.5) == 0


def test_the_vehicles_own_body_is_no_obstacle():
    yard = Yard(box((2.3, 2.65), (-1, 1), (1, 1.75))).drive(2)
    assert not len(yard.hazards.space.obstacles_m)


def test_a_craft_is_centred_in_its_map_and_the_ground_is_an_obstacle_to_it():
    yard = Yard(POST, settings=load_config("uav").flat()).drive(2)
    centre_m = yard.space.origin_m + np.multiply(yard.space.voxels.shape, 0.1)
    assert np.abs(centre_m).max() < 0.5
    assert set(yard.space.occupied()[1]) == {yard.space.class_names.index("obstacle")}
    assert yard.hazards.costs is None


def test_voxels_keep_their_place_as_the_window_rolls_and_a_reset_forgets_them():
    yard = Yard(POST).drive(2)
    yard.x_m = 13
    assert yard.drive(1).voxel(10.1, 0.1, 1.5) == "obstacle"
    yard.pipeline.witness.reset()
    assert yard.drive(1).voxel(10.1, 0.1, 1.5) == "unknown"
    assert np.isnan(yard.layer("height", (8, 0)))


def test_a_restart_compiles_nothing():
    script = """
from numba.core import event
from mapping.yard import Yard
with event.install_recorder("numba:compile") as compiled:
    yard = Yard()
    yard.map(yard.sweep(), yard.image()).advice()
print(len(compiled.buffer))
"""
    yard = Yard()
    yard.map(yard.sweep(), yard.image()).advice()
    folder = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=folder).strip() == b"0"


def test_no_ground_is_laid_where_rays_have_passed_beneath_it():
    voxels = np.zeros((2, 1, 8), np.uint8)
    voxels[0, 0, 2:] = voxels[1, 0, 5:] = FREE
    flat = np.ones((4, 2), np.float32)
    layers = {"height": 1.1 * flat, "variance": 0 * flat, "traversability": flat}
    grid = VoxelGrid(0, "odom", np.zeros(3), 0.2, voxels, ())
    lay_ground(grid, ElevationGrid(0, "odom", np.zeros(3), 0.1, layers))
    assert np.argwhere(voxels >= OCCUPIED).tolist() == [[1, 0, 5]]
