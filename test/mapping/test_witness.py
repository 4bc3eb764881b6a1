"""LiDARs that go on sending, and see nothing new."""

from dataclasses import replace

import pytest
from mapping.yard import Yard, box

from depth_perception.sensors.repeats import Repeats


@pytest.mark.parametrize("reset", [False, True])
def test_a_cloud_that_repeats_while_the_vehicle_moves_means_stop(reset):
    yard = Yard(box((20, 21), (3, 4), (0, 2))).drive(6, 1.0)
    last, witness, repeats = yard.placed(), yard.pipeline.witness, Repeats()

    def repeat(step_m):
        for _ in range(8):
            yard.x_m += step_m
            sweep = replace(last.sweep, stamp_ns=yard.stamp_ns)
            placed = replace(yard.placed(), sweep=sweep, rays_m=last.rays_m)
            placed = replace(placed, frozen=repeats.is_frozen(placed))
            yard.map(witness.sweep(placed), yard.image())
        return yard.advice()

    assert not repeat(0).stop  # A simulator has no noise.
    assert repeat(0.4).reason == "stale"
    assert "'lidar' repeats one cloud" in yard.pipeline.problems.causes["LiDAR frozen"]
    if reset:
        witness.reset()
    assert repeat(0).reason == "stale"
    assert yard.drive(1).hazards.current


def test_an_empty_plane_may_look_the_same_from_everywhere():
    yard, repeats = Yard(), Repeats()
    assert not any(repeats.is_frozen(yard.drive(1, 1.0).placed()) for _ in range(4))


def test_the_camera_stands_in_for_a_covered_lidar_only_after_a_reset():
    yard = Yard().drive(6, 1.0)

    def covered():
        for _ in range(10):
            image, yard.void = yard.image(), (-1e9, 1e9)
            yard.map(yard.sweep(), image).void = (0, 0)
        return yard.advice()

    assert covered().reason == "stale"
    yard.pipeline.witness.reset()
    assert not covered().stop
