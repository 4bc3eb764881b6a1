from dataclasses import replace

import numpy as np
import pytest
from mapping.yard import Yard, box

from depth_perception.config import Config, load_config
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.speed import Adviser
from depth_perception.mapping.survey import CREEP_MPS
from depth_perception.pipeline import Pipeline
from depth_perception.simulation.course import Course, lidar_samples

FRONT_M = Config().vehicle.front_m


def under_way(*boxes, **options):
    """At x = 4, out of the blind zone in which it began."""
    return Yard(*boxes, **options).drive(8, 0.5)


@pytest.mark.parametrize("grade", [0, -0.15])
def test_it_can_stop_before_an_obstacle_and_is_not_much_slower(grade):
    yard = under_way(box((18, 19), (-1, 1), (-5, 2)), grade=grade)
    advice, body = yard.advice(), yard.config.vehicle
    pull_mps2 = -9.81 * grade
    braking_from_mps = advice.speed_mps + pull_mps2 * body.reaction_s
    way_m = (advice.speed_mps + braking_from_mps) / 2 * body.reaction_s
    way_m += braking_from_mps**2 / 2 / (body.braking_mps2 - pull_mps2)
    room_m = 18 - yard.x_m - FRONT_M
    assert room_m - 2 < way_m < room_m
    assert (advice.reason, advice.clear_m) == ("obstacle", pytest.approx(room_m, abs=0.3))


@pytest.mark.parametrize(("gap_m", "goes_on"), [(0.5, False), (3.0, True)])
def test_from_far_enough_off_it_sees_an_obstacle_leave(gap_m, goes_on):
    yard = under_way(box((14, 15), (-1, 1), (0, 1)), settings={"planner.stop_short_m": gap_m})
    while not yard.advice().stop:
        yard.drive(1, 0.25)
    assert yard.advice().reason == "obstacle"
    assert 14 - yard.x_m - FRONT_M == pytest.approx(gap_m + 0.25, abs=0.35)
    yard.boxes = []
    assert yard.drive(30).advice().stop != goes_on


def test_a_slope_that_beats_the_brakes_means_stop():
    advice = under_way(grade=-0.3).advice()
    assert (advice.stop, advice.reason) == (True, "descent")


@pytest.mark.parametrize(
    "floor", [[], [box((0, 90), (-90, 90), (-11, -10))]], ids=["water", "drop"]
)
def test_where_the_ground_ends_is_never_drivable_though_the_camera_sees_ground(floor):
    yard = Yard(*floor)
    for yard.x_m in np.arange(0, 8, 0.5):
        yard.void = (0, 0)
        image = yard.image() if not floor else yard.sweep()
        yard.void = (12, 1e9 if floor else 16)
        yard.map(yard.sweep(), *[image] * image.from_camera)
        assert set(yard.cost((12.3, 0), (14, 1), (15.5, -1))) <= {-1, 100}
        assert yard.advice().clear_m < 12.2 - yard.x_m - FRONT_M
    brink_m = yard.hazards.obstacles_m()
    assert (np.abs(brink_m[:, :2] - (12, 0)).max(axis=1) < 0.6).any()


def test_a_rock_persists_in_the_blind_zone_under_the_bumper():
    yard = Yard(box((10, 10.3), (0, 0.3), (0, 0.3))).drive(14, 0.5).drive(30)
    assert yard.cost((10.1, 0.1)) == 100
    assert yard.advice().stop


def test_it_slows_for_a_bump_that_it_can_cross():
    steps = [
        box((9.6 - half, 9.6 + half), (-9, 9), (0, 0.15 - half / 6))
        for half in np.arange(0.1, 0.9, 0.1)
    ]
    advice = under_way(*steps).advice()
    assert (advice.reason, advice.stop) == ("bump", False)
    assert advice.speed_mps < 0.7 * under_way().advice().speed_mps


def test_it_follows_the_path_or_else_the_present_curve():
    yard = under_way(box((14, 15), (-0.5, 0.5), (0, 2)))
    way_m = np.arange(0, 20, 0.5)
    swerve_m = np.column_stack([4 + way_m, way_m**2 / 30, 0 * way_m])
    straight, planned = yard.advice(), yard.advice(swerve_m)
    turning = yard.advice(twist=np.array([3, 0, 0, 0, 0, 0.2]))
    assert (straight.follows_path, planned.follows_path) == (False, True)
    assert min(planned.clear_m, turning.clear_m) > straight.clear_m + 3
    assert yard.advice(swerve_m + np.array([0, 9, 0])) == straight


def test_it_does_not_reverse_onto_ground_that_it_has_not_seen():
    advice = under_way().advice(twist=np.array([-1.0, 0, 0, 0, 0, 0]))
    assert (advice.stop, advice.reason) == (True, "unseen")


def test_it_creeps_out_of_the_first_blind_zone_only_towards_seen_ground():
    advice = Yard().drive(1).advice()
    assert (advice.speed_mps, advice.reason) == (CREEP_MPS, "blind start")
    assert not Yard().drive(1).advice(twist=np.array([1, 0, 0, 0, 0, 0.1])).stop
    assert Yard(void=(0, 14)).drive(1).advice().stop
    assert Yard(settings={"planner.blind_start_m": 0}).drive(1).advice().stop


def test_stale_maps_mean_stop_even_if_they_keep_coming():
    yard = under_way()
    adviser = Adviser(yard.config)
    assert adviser.advise(0, 0).reason == "stale"
    adviser.add(yard.hazards, 0)
    assert not adviser.advise(4 * 10**8, 0).stop
    adviser.add(yard.hazards, 5 * 10**8)
    assert adviser.advise(6 * 10**8, 0).reason == "stale"


def test_the_camera_does_not_stand_in_for_a_lidar_that_has_stopped():
    yard = under_way()
    for _ in range(7):
        yard.map(yard.image())
    assert yard.advice().reason == "stale"


def test_one_lidar_does_not_stand_in_for_another_until_the_maps_are_reset():
    yard = under_way()
    yard.map(replace(yard.sweep(), sensor="rear lidar"))
    assert yard.drive(7).advice().reason == "stale"
    yard.pipeline.witness.reset()
    assert not yard.drive(1).advice().stop


def test_a_camera_alone_allows_only_a_walking_pace():
    yard = Yard()
    for yard.x_m in np.arange(0, 4.5, 0.5):
        yard.map(yard.image())
    assert (yard.advice().speed_mps, yard.advice().reason) == (1, "camera only")


def test_a_respawned_node_does_not_creep():
    yard = Yard()
    yard.pipeline.witness.doubt_start()
    assert yard.drive(1).advice().stop


@pytest.mark.parametrize("sensor", ["sweep", "image"])
def test_a_sensor_that_sends_only_empty_views_has_stopped(sensor):
    yard = Yard()
    yard.map(getattr(yard, sensor)())
    yard.void = (-1e99, 1e99)
    for _ in range(7):
        yard.map(getattr(yard, sensor)())
    assert yard.advice().reason == "stale"


def test_older_maps_allow_less_speed():
    yard = under_way(box((18, 19), (-1, 1), (0, 2)))
    adviser, moving = Adviser(yard.config), replace(yard.hazards.vehicle, twist=np.eye(6)[0] * 5)
    adviser.add(replace(yard.hazards, vehicle=moving), 0)
    assert adviser.advise(0, 0).clear_m - adviser.advise(4 * 10**8, 0).clear_m == pytest.approx(2)


def test_a_craft_is_advised_through_free_space():
    wall = box((12.05, 13), (-9, 9), (0, 9))
    yard = Yard(wall, settings=load_config("uav").flat()).drive(2)
    position = np.eye(4)
    position[:3, 3] = (4, 0, 2)
    advice = yard.advice(odom_from_base=position)
    assert (advice.stop, advice.clear_m) == (False, pytest.approx(7.6, abs=0.2))
    position[0, 3] = 11.3
    assert yard.advice(odom_from_base=position).stop


@pytest.mark.parametrize(("hazard", "at_m"), [("rock", 24), ("person", 24), ("pothole", 17)])
def test_hazards_on_the_simulated_road_are_obstacles(hazard, at_m):
    course, pipeline = Course(hazard, 1, at_m), Pipeline(Config())
    results = [
        each for sample in [*lidar_samples(course, 6), None] for each in pipeline.process(sample)
    ]
    hazards = [each for each in results if isinstance(each, Hazards)][-1]
    off_m = np.abs(hazards.obstacles_m() - course.hazard_m)
    assert ((off_m[:, 0] < 2.2) & (off_m[:, 1] < 1)).any()


@pytest.mark.parametrize("seen", ["all but the front", "one point"])
def test_a_muddy_lidar_does_not_forget_a_person(seen):
    yard = under_way()
    yard.boxes.append(box((7.2, 7.6), (-0.3, 0.3), (0, 1.7)))
    yard.drive(5)
    for _ in range(30):
        placed = yard.placed()
        x, y, _ = placed.sweep.points_m.T
        keep = np.arange(len(x)) == 0 if seen == "one point" else np.abs(y) > 0.4 * x
        placed = replace(placed, sweep=placed.sweep.select(keep), rays_m=placed.rays_m[keep])
        yard.map(yard.pipeline.witness.sweep(placed))
    assert yard.advice().stop


def test_maps_that_begin_anew_under_way_do_not_creep_until_they_are_reset():
    yard = Yard(box((10, 10.3), (0, 0.3), (0, 0.3))).drive(14, 0.5)
    placed = yard.placed()
    yard.map(yard.pipeline.witness.sweep(replace(placed, pose=replace(placed.pose, epoch=50))))
    assert (yard.advice().stop, yard.advice().reason) == (True, "unseen")
    assert not len(yard.hazards.clearing_m())
    yard.pipeline.witness.reset()
    assert yard.drive(1).advice().reason == "blind start"


def test_the_camera_does_not_stand_in_for_the_lidar_in_new_maps_either():
    yard = under_way()
    image = yard.image()
    assert yard.map(replace(image, epoch=50)).advice().reason == "stale"


def test_a_path_that_the_vehicle_is_not_taking_is_passed_over():
    forwards_m = np.arange(0, 20, 0.5)[:, None] * [1, 0, 0]
    advice = under_way().advice(forwards_m, twist=np.array([-3.0, 0, 0, 0, 0, 0]))
    assert (advice.stop, advice.follows_path) == (True, False)


def test_unseen_ground_under_the_inner_wheels_limits_a_turn():
    yard = under_way(settings={"planner.blind_start_m": 0})
    layers, turning = yard.ground.layers, np.array([2.0, 0, 0, 0, 0, 0.5])
    x, y = (np.indices(layers["age"].shape).T + 0.5).T * 0.1 + yard.ground.origin_m[:2, None, None]
    layers["traversability"][:], layers["height"][:], layers["age"][:] = 1, 0, 0
    assert yard.advice(twist=turning).speed_mps > 5
    layers["traversability"][(np.hypot(x - 4, y - 4) < 3.7) & (y > 1.5)] = np.nan
    assert yard.advice(twist=turning).speed_mps < 1


def test_ground_that_nobody_has_watched_for_long_counts_as_unseen():
    yard = under_way()
    assert yard.advice().clear_m > 15
    yard.ground.layers["age"] += 60
    assert yard.advice().clear_m == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize("void_m", [0, 12])
def test_a_blind_zone_that_keeps_it_from_moving_off_is_named(void_m):
    yard = Yard(void=(0, void_m)).drive(1)
    told = "planner.blind_start_m" in str(yard.pipeline.problems.notices)
    assert told == yard.advice().stop == bool(void_m)


def test_a_speed_that_is_no_number_means_stop():
    with np.errstate(all="ignore"):
        advice = under_way().advice(twist=np.full(6, np.nan))
    assert advice.stop
