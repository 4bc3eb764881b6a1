from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depth_perception.errors import BadMessageError
from depth_perception.messages import standard
from depth_perception.sensors.clouds import decode_sweep

STAMP_NS = 1_700_000_000_500_000_000
HEAD = standard.header(STAMP_NS, "lidar")
POINTS_M = np.random.default_rng(0).uniform(1, 40, (12, 3)).astype(np.float32)
TIME_S = np.linspace(0, 0.099, 12)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.permutations("xyz"), st.sampled_from(["f4", "f8"]), *[st.integers(0, 5)] * 2, st.booleans()
)
def test_any_layout_is_read_by_its_offsets(order, kind, gap, row_padding, big_endian):
    offsets = [gap + n * (np.dtype(kind).itemsize + gap) for n in range(3)]
    layout = {"names": order, "formats": [kind] * 3, "offsets": offsets}
    records = np.zeros(12, np.dtype({**layout, "itemsize": offsets[-1] + 8 + gap}))
    for axis, name in enumerate("xyz"):
        records[name] = (
            POINTS_M[:, axis].astype(kind).byteswap() if big_endian else POINTS_M[:, axis]
        )
    flat = standard.point_cloud(HEAD, records)
    rows = np.pad(flat.data.reshape(3, -1), ((0, 0), (0, row_padding)))
    shape = {"height": 3, "width": 4, "row_step": rows.shape[1], "is_bigendian": big_endian}
    sweep = decode_sweep(replace(flat, data=rows.ravel(), **shape))
    np.testing.assert_array_equal(sweep.points_m, POINTS_M)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("time", TIME_S.astype(np.float32)),
        ("t", (TIME_S * 1e9).astype(np.uint32)),
        ("offset_time", (TIME_S * 1e9).astype(np.uint32)),
        ("timestamp", STAMP_NS / 1e9 + TIME_S),
        ("timestamp", STAMP_NS + TIME_S * 1e9),
        ("timestamp", 4321 + TIME_S),
    ],
)
def test_point_times_become_seconds_after_the_stamp(name, values):
    cloud = standard.point_cloud(HEAD, standard.point_records(POINTS_M, **{name: values}))
    np.testing.assert_allclose(decode_sweep(cloud).time_s, TIME_S, atol=1e-6)


def test_point_times_may_be_split_into_seconds_and_nanoseconds():
    whole, parts = np.divmod(STAMP_NS + (TIME_S * 6e9).astype(np.int64), 10**9)
    fields = {"time_sec": whole.astype("u4"), "time_nsec": parts.astype("u4")}
    cloud = standard.point_cloud(HEAD, standard.point_records(POINTS_M, **fields))
    np.testing.assert_allclose(decode_sweep(cloud).time_s, 6 * TIME_S, atol=1e-6)


def test_a_row_step_of_the_whole_cloud_is_seen_through():
    cloud = standard.point_cloud(HEAD, standard.point_records(POINTS_M))
    np.testing.assert_array_equal(
        decode_sweep(replace(cloud, height=3, width=4)).points_m, POINTS_M
    )


def test_misses_are_left_out_with_their_rings():
    points_m = POINTS_M.copy()
    points_m[0], points_m[1, 2], points_m[2, 0] = 0, np.nan, np.inf
    records = standard.point_records(points_m, ring=np.arange(12, dtype=np.uint16))
    sweep = decode_sweep(standard.point_cloud(HEAD, records))
    np.testing.assert_array_equal(sweep.points_m, POINTS_M[3:])
    assert sweep.ring.tolist() == list(range(3, 12))


def test_an_empty_cloud_is_an_empty_sweep():
    cloud = standard.point_cloud(HEAD, standard.point_records(POINTS_M[:0]))
    assert decode_sweep(cloud).points_m.shape == (0, 3)


def test_a_short_buffer_names_both_sizes():
    cloud = standard.point_cloud(HEAD, standard.point_records(POINTS_M))
    with pytest.raises(BadMessageError, match="100 bytes but its header says 144"):
        decode_sweep(replace(cloud, data=cloud.data[:100]))
