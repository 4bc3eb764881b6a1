"""Advice along the ways that vehicles really take."""

from dataclasses import replace

import numpy as np
import pytest
from mapping.yard import Yard, box

from depth_perception.geometry.poses import pose
from depth_perception.mapping.route import find_route
from depth_perception.mapping.speed import Adviser


def line(*corners):
    ends = np.array([(*corner, 0) for corner in corners], float)
    return np.vstack([np.linspace(*ends[n : n + 2], 50) for n in range(len(ends) - 1)])


@pytest.fixture(scope="module")
def lane():
    """At x = 9, with 0.5 m free to each side."""
    return Yard(box((6, 40), (1.6, 2), (0, 1.5)), box((6, 40), (-2, -1.6), (0, 1.5))).drive(18, 0.5)


@pytest.mark.parametrize(
    "path_m",
    [
        line((9, 0.2), (30, 0.2)),
        line((9, 0), (9.2, 0), (9.3, 0.1), (30, 0.1)),
        line((9, 0), (12, 0), (11.95, 0.02), (30, 0)),
    ],
    ids=["aside", "a grid's step", "a step back"],
)
def test_flaws_in_the_path_do_not_stop_it_in_a_lane(lane, path_m):
    advice = lane.advice(path_m)
    assert advice.follows_path and advice.clear_m > 10


def test_a_path_into_the_wall_does(lane):
    assert lane.advice(line((9, 0), (20, 3))).clear_m < 2


def test_a_long_tail_is_not_swept_forwards_from_a_cusp():
    yard = Yard(box((18, 19), (-8, 8), (0, 2)), settings={"vehicle.rear_m": 6}).drive(22, 0.5)
    path_m = line((0, 0), (13, 0), (5, 0.5))
    assert yard.advice(path_m).clear_m == pytest.approx(18 - 11 - 2.7, abs=0.3)
    route = find_route(yard.drive(1, 1.9).hazards.vehicle, path_m, 10, yard.config.vehicle)
    assert route.backwards and route.points_m[-1, 0] < 4


def test_sideways_is_checked_sideways(lane):
    advice = lane.advice(twist=np.array([0, 1.0, 0, 0, 0, 0]))
    assert (advice.stop, advice.reason) == (True, "obstacle")


def sidled(lane, **motion):
    """An adviser whose vehicle has moved 0.2 m to the left, and stands."""
    adviser = Adviser(lane.config)
    for y_m in (-0.1, 0.1):
        at = pose(np.eye(3), (9, y_m, 0))
        vehicle = replace(lane.hazards.vehicle, odom_from_base=at, **motion)
        adviser.add(replace(lane.hazards, vehicle=vehicle), 0)
    return adviser


@pytest.mark.parametrize("old_path_m", [None, line((9, 0), (30, 0))], ids=["no path", "old path"])
def test_stopping_for_what_is_beside_it_does_not_lift_the_stop(lane, old_path_m):
    adviser = sidled(lane)
    assert adviser.advise(0, 0, old_path_m).stop
    adviser.replanned()
    assert not adviser.advise(0, 0, old_path_m).stop


def test_it_is_not_held_if_its_path_led_it_there_or_it_only_turned(lane):
    assert not sidled(lane).advise(0, 0, line((9, -1), (9, 0.1), (30, 0.1))).stop
    assert not sidled(lane, twist=np.array([0, 0.15, 0, 0, 0, 0.5])).advise(0, 0).stop
