"""Evidence and grids that arrive late, around the moment when the maps begin anew."""

from dataclasses import replace

import pytest
from mapping.yard import Yard, box

from depth_perception.config import load_config
from depth_perception.mapping.speed import Adviser
from depth_perception.sensors.ego_motion import LEVEL_FRAME

ROCK = box((8, 8.3), (0, 0.3), (0, 0.5))
OTHER = 10**9


def test_late_depth_of_a_map_that_never_began_harms_nothing():
    """As at the start, when the network is loaded with an image from before the first pose."""
    yard = Yard(ROCK)
    first = replace(yard.image(), epoch=OTHER, needs_lidar=True)
    yard.stamp_ns += 10**8
    yard.drive(4, 0.5).boxes.clear()
    assert yard.map(first).cost((8.1, 0.1)) == 100
    assert yard.drive(1).hazards.stamp_ns == yard.stamp_ns - 10**8


def test_late_depth_of_an_earlier_map_is_passed_over():
    yard = Yard().drive(2)
    late = yard.image()
    assert yard.map(replace(yard.sweep(), epoch=OTHER), late).hazards.epoch == OTHER


def test_sweeps_are_mapped_whatever_late_depth_has_begun():
    yard = Yard().drive(2)
    yard.map(replace(yard.image(), epoch=OTHER, stamp_ns=99 * 10**9))  # From before a bag looped
    assert yard.drive(1).hazards.stamp_ns == yard.stamp_ns - 10**8


@pytest.mark.parametrize("step_ns", [0, -60 * 10**9], ids=["odometry", "time"])
def test_the_ground_from_before_a_jump_is_not_driven_on(step_ns):
    yard = Yard()
    yard.stamp_ns = 100 * 10**9
    yard.drive(8, 0.5).stamp_ns += step_ns
    _, hazards = yard.pipeline.map_space([replace(yard.sweep(), epoch=OTHER)], yard.ground)
    assert not hazards.current


def test_a_dead_lidar_stays_dead_when_time_jumps_back():
    yard = Yard()
    yard.stamp_ns = 100 * 10**9
    yard.map(replace(yard.sweep(), sensor="rear lidar")).drive(7).stamp_ns = 0
    assert not yard.map(replace(yard.sweep(), epoch=OTHER)).hazards.current


def test_a_craft_without_a_pose_is_advised_to_stop():
    yard = Yard(box((12, 13), (-9, 9), (0, 9)), settings=load_config("uav").flat()).drive(2)
    pose = yard.base
    pose[:3, 3] = (4, 0, 2)
    placed = replace(yard.hazards, vehicle=replace(yard.hazards.vehicle, odom_from_base=pose))
    adviser, stops = Adviser(yard.config), []
    for frame in ("odom", LEVEL_FRAME, "odom"):
        adviser.add(replace(placed, frame=frame), 0)
        stops.append(adviser.advise(0, 0).stop)
    assert stops == [False, True, False]
