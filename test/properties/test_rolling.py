"""Wherever the vehicle goes, a cell keeps its place in the world until it leaves the window."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depth_perception.geometry.poses import pose
from depth_perception.mapping.evidence import Vehicle
from depth_perception.mapping.rolling import RollingWindow

STEPS = st.tuples(*[st.floats(-2, 2) | st.floats(-60, 60)] * 3, st.floats(-3.2, 3.2))
SIDES = st.tuples(st.integers(2, 90), st.integers(2, 90)) | st.tuples(*[st.integers(2, 20)] * 3)


@given(
    SIDES,
    st.sampled_from([0.1, 0.25, 1.0]),
    st.floats(0, 5),
    st.sampled_from([0.0, -100.0, 5e6]),
    st.lists(STEPS, min_size=2, max_size=6),
)
def test_what_stays_in_the_window_is_kept_and_what_enters_is_blank(
    sides, cell_m, ahead_m, start_m, steps
):
    window = RollingWindow(cell_m, tuple(side * cell_m for side in sides), ahead_m)
    layer, place_m, before = np.zeros(sides, np.int64), np.full(3, start_m), None
    numbers = np.arange(1, layer.size + 1).reshape(sides)
    for *step_m, heading_rad in steps:
        place_m = place_m + step_m
        vehicle = Vehicle("base_link", pose(np.eye(3), place_m), heading_rad, np.zeros(6))
        window.follow(vehicle, (layer, -1))
        corner = np.rint(window.origin_m / cell_m).astype(int)
        centre_m = (place_m + ahead_m * vehicle.forward)[: len(sides)]
        assert np.abs(centre_m / cell_m - corner - np.divide(sides, 2)).max() < 1.6
        if before is not None:
            was = np.moveaxis(np.indices(sides), 0, -1) + corner - before
            stayed = ((was >= 0) & (was < sides)).all(axis=-1)
            np.testing.assert_array_equal(layer[stayed], numbers[tuple(was[stayed].T)])
            assert (layer[~stayed] == -1).all()
        layer[:], before = numbers, corner
