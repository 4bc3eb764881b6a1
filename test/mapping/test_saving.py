import os
import re
from dataclasses import replace

import numpy as np
import pytest
from mapping.yard import Yard, box
from rosbags.highlevel import AnyReader

from depth_perception.config import Config
from depth_perception.messages import standard
from depth_perception.recordings import offline
from depth_perception.recordings.drive_map import DriveMap
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.snapshot import save_snapshot
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.ego_motion import LEVEL_FRAME

POST = box((10.05, 10.6), (-0.4, 0.4), (0, 3))


def test_a_snapshot_holds_both_maps_and_replaces_no_earlier_one(tmp_path):
    yard = Yard(POST).drive(1)
    first, second = (save_snapshot(tmp_path / "my maps", yard.ground, yard.space) for _ in range(2))
    assert sorted((tmp_path / "my maps").iterdir()) == [first, second]
    np.testing.assert_array_equal(np.load(first / "occupancy.npz")["voxels"], yard.space.voxels)
    np.testing.assert_array_equal(
        np.load(first / "elevation.npz")["step"], yard.ground.layers["step"]
    )
    body = (first / "occupancy.ply").read_bytes().partition(b"end_header\n")[2]
    np.testing.assert_array_equal(np.frombuffer(body, "3f8,4u1")["f0"], yard.space.occupied()[0])


def test_a_snapshot_is_written_inside_its_folder_whatever_the_map_or_the_folder_holds(tmp_path):
    maps, elsewhere = tmp_path / "maps", tmp_path / "elsewhere"
    for folder in (maps, elsewhere):
        folder.mkdir()
    space = replace(Yard(POST).drive(1).space, stamp_ns=-5, frame="../elsewhere")
    (maps / "-5-0").symlink_to(elsewhere)
    (maps / "-5-1").symlink_to(tmp_path / "not yet")
    for folder in (tmp_path, elsewhere):
        os.utime(folder, (0, 0))  # Even a file that came and went would change these.
    assert save_snapshot(maps, None, space) == maps / "-5-2"
    assert sorted(path.name for path in maps.iterdir()) == ["-5-0", "-5-1", "-5-2"]
    assert tmp_path.stat().st_mtime == elsewhere.stat().st_mtime == 0


@pytest.mark.parametrize("mesh", [False, True])
def test_the_drives_map_keeps_what_has_left_the_window(tmp_path, mesh):
    yard, whole = Yard(POST), DriveMap(mesh=mesh)
    for _ in range(8):
        whole.add(yard.drive(1, 3).hazards)
    assert not whole.write(tmp_path)
    assert yard.voxel(10.1, 0, 2) == "unknown"
    head, _, body = (tmp_path / "map.ply").read_bytes().partition(b"end_header\n")
    count = int(re.search(rb"vertex (\d+)", head)[1])
    vertices = np.frombuffer(body, "3f8,3f8,3u1" if mesh else "3f8,3u1", count)
    points_m, faces = vertices["f0"], np.frombuffer(body[vertices.nbytes :], "u1,3u4")
    assert np.abs(points_m[points_m[:, 2] > 0.5, 0] - 10.3).max() < 0.5
    assert points_m[:, 0].max() > 40
    if mesh:
        a, b, c = points_m[faces["f1"].T]
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 > 300
        assert vertices["f1"][points_m[:, 2].argmax(), 2] > 0


@pytest.mark.parametrize(("leap_m", "later"), [(0, "map.ply"), (-9, "map_2.ply")])
def test_new_maps_lose_nothing_of_the_drive_and_a_leap_begins_another_file(tmp_path, leap_m, later):
    yard, whole = Yard(POST), DriveMap(mesh=False)
    yard.speed_mps = 6
    whole.add(yard.drive(1).hazards)
    yard.boxes = [box((20.05, 20.6), (-0.4, 0.4), (0, 3))]
    yard.x_m, yard.stamp_ns, yard.shift_m[0] = 12, 2 * 10**9, leap_m
    for frame, epoch in ((LEVEL_FRAME, 10**6), ("odom", 10**9)):
        whole.add(yard.map(replace(yard.sweep(), frame=frame, epoch=epoch)).hazards)
    assert len(whole.write(tmp_path)) == bool(leap_m)
    posts = set()
    for path in tmp_path.iterdir():
        x_m, _, z_m = np.frombuffer(path.read_bytes().partition(b"end_header\n")[2], "3f8,3u1")[
            "f0"
        ].T
        posts |= {(path.name, round(x)) for x in x_m[z_m > 0.5]}
    assert posts == {("map.ply", 10), (later, 20 + leap_m)}


def test_run_advises_at_a_steady_rate_and_says_stop_while_the_lidar_is_silent(tmp_path):
    yard, (source, out) = Yard(), (tmp_path / "in", tmp_path / "out")
    for folder in (source, out):
        folder.mkdir()
    with BagWriter(source) as bag:
        for tick in (*range(8), *range(20, 24)):
            yard.stamp_ns = 10**18 + tick * 10**8
            cloud = standard.point_records(yard.placed().sweep.points_m + np.float32([2, 0, 2]))
            head = standard.header(yard.stamp_ns, "base_link")
            bag.write("/tf", standard.transforms([yard.pose().link]), yard.stamp_ns)
            bag.write("/points", standard.point_cloud(head, cloud), yard.stamp_ns + 1000)
    config = Config().updated(yard.config.flat() | {"model.name": "none"})
    with Bag(source, config) as bag:
        offline.run(bag, config, out, lambda *_: None)
    with AnyReader([out]) as reader:
        stored = reader.messages(reader.topics["/depth_perception/speed_advice"].connections)
        times_ns, advice = zip(
            *[(t, reader.deserialize(d, c.msgtype)) for c, t, d in stored], strict=True
        )
    assert set(np.diff(times_ns)) == {10**8}
    assert [each.reason == "stale" for each in advice[7:23:5]] == [False, False, True, False]
