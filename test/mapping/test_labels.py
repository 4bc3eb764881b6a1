from dataclasses import replace

import numpy as np
import pytest
from mapping.yard import CAMERA, Yard, box

POST = box((10.05, 10.4), (-0.6, 0.6), (0, 2))
WALL = box((20.05, 21), (-30, 30), (0, 9))
LEFT_AND_RIGHT = [[0, 1]]


def look(yard, view):
    return yard.map(yard.sweep(), replace(yard.image(), view=view))


def test_labels_name_the_voxels_but_call_no_obstacle_a_road():
    yard = Yard(POST)
    look(yard, yard.view(LEFT_AND_RIGHT, "person", "road"))
    assert [yard.voxel(10.1, y, 1.5) for y in (0.3, -0.3)] == ["person", "obstacle"]
    assert yard.cost((10.1, 0.3), (10.1, -0.3)).tolist() == [100, 100]
    assert "road" in {yard.voxel(8.1, -2.1, z) for z in (-0.1, 0.1)}


def test_what_is_hidden_keeps_its_geometric_class():
    yard = Yard(box((14, 14.4), (-0.4, 0.4), (0, 1))).drive(3)
    yard.boxes.append(POST)
    look(yard, yard.view([[0]], "truck"))
    assert [yard.voxel(x, 0.1, 0.7) for x in (10.1, 14.1)] == ["truck", "obstacle"]


@pytest.mark.parametrize(("name", "cost"), [("muddy", 60), ("puddle", 90), ("grass", 0)])
def test_mud_and_water_cost_more_and_stay_where_they_were_seen(name, cost):
    yard = Yard(shift_m=(0, 0, 0.1)).drive(2)
    look(yard, yard.view(LEFT_AND_RIGHT, name, "road"))
    assert yard.cost((12, 2), (12, -2)).tolist() == [cost, 0]
    assert yard.drive(4, 2.5).cost((12, 2), (12, -2)).tolist() == [cost, 0]
    assert yard.voxel(12.1, 2.1, 0.1) == name
    yard.pipeline.witness.reset()
    assert yard.drive(2).cost((18, 2)) == 0


def test_water_can_be_made_a_hazard():
    yard = Yard(settings={"semantics.water_cost": 100}).drive(2)
    assert not len(yard.hazards.obstacles_m())
    look(yard, yard.view(LEFT_AND_RIGHT, "water", "road"))
    assert yard.cost((12, 2), (12, -2)).tolist() == [100, 0]
    assert yard.hazards.obstacles_m()[:, 1].min() > -0.3


def test_late_labels_land_at_their_own_pose():
    yard, labels = Yard().drive(2), np.zeros((CAMERA.height, 1))
    labels[110:130] = 1  # The ground from x = 8 to 11.9
    view = yard.view(labels, "road", "mud")
    look(yard.drive(3, 1.0), view)
    assert yard.cost((7.5, 0), (8.5, 0), (11.3, 0), (12.6, 0)).tolist() == [0, 60, 60, 0]


def test_noisy_labels_are_fused_over_time():
    yard, random, right = Yard(POST), np.random.default_rng(0), []
    face = [(10.1, y, z) for y in np.arange(-0.5, 0.6, 0.2) for z in np.arange(0.5, 2, 0.2)]
    for _ in range(10):
        labels = random.choice(4, (CAMERA.height, CAMERA.width), p=[0.7, 0.1, 0.1, 0.1])
        look(yard, yard.view(labels, "rock", "truck", "tree", "person"))
        right.append(np.mean([yard.voxel(*place) == "rock" for place in face]))
    assert right[0] < 0.8 < 0.9 < right[-1]


def test_a_person_between_the_beams_is_an_obstacle_until_they_have_gone():
    yard = Yard().drive(6)
    sweep = yard.sweep()
    yard.boxes.append(box((10.05, 10.4), (-0.3, 0.3), (0, 1.3)))
    depth_m = yard.depth()[0].depth_m
    assert yard.map(sweep, yard.image()).voxel(10.1, 0.1, 1.1) == "free"
    view = yard.view(np.abs(depth_m - 8.05) < 1e-3, "road", "person")
    assert yard.map(replace(yard.image(), view=view)).voxel(10.1, 0.1, 1.1) == "person"
    assert yard.cost((10.1, 0.1)) == 100
    yard.boxes.clear()
    assert yard.drive(7).cost((10.1, 0.1)) == 0
    assert yard.map(replace(yard.image(), view=view)).cost((10.1, 0.1)) == 0  # Too late


def test_a_person_keeps_the_name_after_walking_out_of_the_image():
    yard = Yard().drive(6)
    yard.boxes.append(box((10.05, 10.4), (-0.3, 0.3), (0, 1.8)))
    look(yard, yard.view(np.abs(yard.depth()[0].depth_m - 8.05) < 1e-3, "road", "person"))
    yard.boxes.append(box((10.05, 10.4), (-4.3, -3.7), (0, 1.8)))
    for _ in range(5):
        yard.boxes[0][:, 1] += 0.3
        yard.drive(1)
    assert [yard.voxel(10.1, y, 1.1) for y in (1.5, -3.9)] == ["person", "obstacle"]


def test_a_small_puddle_is_not_outvoted_by_the_road_around_it():
    yard, labels = Yard(shift_m=(0, 0, 0.1)).drive(2), np.zeros((CAMERA.height, CAMERA.width))
    labels[139, 115:119] = 1  # One of the three rows that show the ground from x = 7 to 7.2
    look(yard, yard.view(labels, "road", "puddle"))
    assert (yard.voxel(7.1, 0.1, 0.1), yard.cost((7.1, 0.1))) == ("puddle", 90)


def sparse_sweep(yard):
    """One ring in five, which is 3.5 degrees apart."""
    placed = yard.placed()
    x_m, y_m, z_m = placed.rays_m.T
    ring = np.rint((np.degrees(np.arctan2(z_m, np.hypot(x_m, y_m))) + 35) * 79 / 55)
    kept = ring % 5 == 0
    return yard.pipeline.witness.sweep(
        replace(placed, sweep=placed.sweep.select(kept), rays_m=placed.rays_m[kept])
    )


def test_a_lorry_that_only_sparse_rings_follow_is_whole_and_leaves_no_trail():
    yard = Yard(WALL).drive(3)
    yard.boxes.append(box((10.05, 12), (-2, 1), (0.4, 3)))
    look(yard, yard.view(np.abs(yard.depth()[0].depth_m - 8.05) < 1e-3, "wall", "truck"))
    for _ in range(5):
        yard.boxes[1][:, 1] += 0.6
        yard.map(sparse_sweep(yard))
    assert {yard.voxel(10.1, 3.5, z) for z in np.arange(0.9, 2.8, 0.2)} == {"truck"}
    assert yard.cost((10.1, -1.5), (10.1, 0.5), (10.1, 1.3)).tolist() == [0, 0, 100]


def test_a_rock_that_is_called_a_person_stays_while_rays_only_skim_it():
    yard = Yard(WALL, box((10.05, 10.4), (-0.3, 0.3), (0, 0.45))).drive(3)
    look(yard, yard.view(np.abs(yard.depth()[0].depth_m - 8.05) < 1e-3, "road", "person"))
    assert yard.voxel(10.1, 0.1, 0.3) == "person"
    for _ in range(6):
        assert yard.map(sparse_sweep(yard)).cost((10.1, 0.1)) == 100
