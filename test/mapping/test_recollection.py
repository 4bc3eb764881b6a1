"""Speed advice after the maps have begun anew."""

from dataclasses import fields, replace

import numpy as np
import pytest
from mapping.yard import Yard, box

from depth_perception.mapping.speed import Adviser
from depth_perception.mapping.survey import CREEP_MPS
from depth_perception.pipeline import Pipeline

ROCK = box((18, 18.3), (0, 0.3), (0, 0.35))


class Advised(Yard):
    """It has driven to x = `way_m`, and stands there."""

    def __init__(self, *boxes, way_m=14):
        super().__init__(*boxes)
        self.adviser, self.epoch = Adviser(self.config), 1
        self.drive(way_m, 1.0)

    def pose(self):
        return replace(super().pose(), epoch=self.epoch)

    def map(self, *evidence):
        super().map(*evidence)
        self.adviser.add(self.hazards, self.stamp_ns)
        self.latest = self.adviser.advise(self.stamp_ns, 0)
        return self

    def jump(self):
        self.epoch, self.shift_m = 10**9, np.array([40.0, -7, 2])

    def lose_the_pose(self):
        self.epoch, self.stamp_ns = 10**9, self.stamp_ns + 5 * 10**9

    def respawn_the_depth_node(self):
        self.lose_the_pose()
        self.pipeline.witness = Pipeline(self.config).witness

    def respawn_the_elevation_node(self):
        self.pipeline.map_ground = Pipeline(self.config).map_ground


FAULTS = ["jump", "lose_the_pose", "respawn_the_depth_node", "respawn_the_elevation_node"]


@pytest.mark.parametrize("fault", FAULTS)
def test_it_creeps_over_what_was_clear_and_then_drives_on(fault):
    yard = Advised()
    getattr(yard, fault)()
    assert yard.drive(2).latest.speed_mps == CREEP_MPS
    assert not any(yard.drive(1, 0.5).latest.stop for _ in range(6))
    assert yard.drive(2, 1.0).latest.speed_mps > 3


@pytest.mark.parametrize("fault", FAULTS)
def test_it_remembers_the_rock_under_its_bumper_until_an_operator_resets_the_maps(fault):
    yard = Advised(ROCK).drive(1, 1.0)
    yard.boxes.clear()
    getattr(yard, fault)()
    assert (yard.drive(2).latest.stop, yard.latest.reason) == (True, "obstacle")
    yard.pipeline.witness.reset()
    assert not yard.drive(2).latest.stop


def test_a_rock_counts_wherever_the_vehicle_may_have_rolled_to():
    yard = Advised(box((22, 22.3), (0, 0.3), (0, 0.35)))
    yard.speed_mps = 4
    yard.drive(1)
    yard.x_m, yard.speed_mps = 19, 0
    yard.lose_the_pose()
    yard.shift_m = np.array([-5.0, 0, 0])  # LiDAR odometry resumes from where it left off.
    assert yard.drive(2).latest.stop


@pytest.mark.parametrize(
    ("speed_mps", "rolled_m", "told_m"),
    [(3, 3, (3, 2.5, 0)), (3, 3, (-2, 0, 0)), (1, 1.2, (0, 0, 0))],
    ids=["aside", "backwards", "where it left off"],
)
def test_odometry_that_returns_in_a_wrong_place_is_not_believed(speed_mps, rolled_m, told_m):
    yard = Advised(box((17.7 + rolled_m, 18 + rolled_m), (0, 0.3), (0, 0.35)))
    yard.speed_mps = speed_mps
    yard.drive(1)
    yard.x_m, yard.speed_mps = yard.x_m + rolled_m, 0
    yard.lose_the_pose()
    yard.shift_m = np.subtract(told_m, (rolled_m, 0, 0))
    assert yard.drive(2).latest.clear_m < 1.2  # The rock is 1 m from the bumper.


@pytest.mark.parametrize("back_s", [2, 7200])
@pytest.mark.parametrize(("rocks", "stop"), [([], False), ([box((18, 19), (0, 1), (0, 1))], True)])
def test_maps_that_seem_older_than_the_last_do_not_move_it_backwards(back_s, rocks, stop):
    """So they seem when the node's clock has jumped while they were being made."""
    yard = Advised(*rocks)
    yard.speed_mps = 3
    yard.drive(1, 1.0).boxes.clear()
    yard.speed_mps = 0
    yard.jump()
    yard.stamp_ns -= back_s * 10**9
    assert yard.drive(3).latest.stop == stop


def test_maps_that_go_on_are_not_overruled_by_their_own_past():
    yard = Advised(box((4, 4.4), (-0.3, 0.3), (0, 1.8)), way_m=0).drive(4)
    assert yard.latest.clear_m < 1.5
    yard.boxes.clear()
    assert yard.drive(30).latest.clear_m > 10


def test_it_gets_on_though_the_maps_begin_anew_every_few_metres():
    yard = Advised()
    for yard.epoch in range(10**9, 12 * 10**9, 10**9):
        assert not any(yard.drive(1, step_m).latest.stop for step_m in (0, 1.5, 1.5))


def test_maps_that_arrive_while_it_advises_do_not_stop_it():
    yard = Advised()
    yard.jump()
    yard.drive(2)

    class Interrupting(type(yard.hazards)):
        @property
        def costs(self):
            yard.adviser.add(yard.hazards, yard.stamp_ns)
            return yard.hazards.costs

    values = (getattr(yard.hazards, field.name) for field in fields(yard.hazards))
    yard.adviser.add(Interrupting(*values), yard.stamp_ns)
    assert yard.adviser.advise(yard.stamp_ns, 0).speed_mps == CREEP_MPS
