from collections import defaultdict

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from depth_perception.cli.simulate import simulate
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import from_quaternion
from depth_perception.simulation.course import Course
from depth_perception.simulation.drive import Drive, stamp_ns
from depth_perception.simulation.record import record
from depth_perception.simulation.truth import Truth


@pytest.fixture(scope="module")
def bag(mine, tmp_path_factory):
    folder, ticks = tmp_path_factory.mktemp("bag"), []
    record(mine, 3, folder, on_frame=lambda: ticks.append(None))
    assert len(ticks) == 3
    return folder


def read(folder):
    """Each topic's (arrival, message) pairs."""
    topics = defaultdict(list)
    with AnyReader([folder]) as reader:
        for connection, time_ns, data in reader.messages():
            topics[connection.topic].append((time_ns, reader.deserialize(data, connection.msgtype)))
    return topics


def stamp(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def matrix(link):
    q, t = link.transform.rotation, link.transform.translation
    return from_quaternion((q.x, q.y, q.z, q.w), (t.x, t.y, t.z))


def test_messages_arrive_after_they_are_measured_and_motion_covers_every_sweep(bag):
    topics = read(bag)
    poses = [stamp(message.transforms[0]) for _, message in topics["/tf"]]
    assert poses == [stamp(message) for _, message in topics["/imu/data"]]
    assert set(np.diff(poses)) == {10_000_000}
    assert len(topics["/lidar/points"]) == len(topics["/camera/camera_info"]) == 3
    for arrival, cloud in topics["/lidar/points"]:
        assert poses[0] < stamp(cloud) < stamp(cloud) + 10**8 < min(arrival, poses[-1])
        assert {field.name for field in cloud.fields} == {
            "x",
            "y",
            "z",
            "intensity",
            "time",
            "ring",
        }
    assert all(arrival > stamp(image) for arrival, image in topics["/camera/image_raw/compressed"])


def test_the_bag_and_its_truth_are_the_drive(bag, mine):
    topics, truth, render = read(bag), Truth(bag).frame(2), mine.render(2)
    image = topics["/camera/image_raw/compressed"][2][1]
    assert stamp(image) == truth.stamp_ns == stamp_ns(0.2)
    assert (
        np.abs(
            cv2.imdecode(image.data, cv2.IMREAD_COLOR)[..., ::-1] - render.rgb.astype(int)
        ).mean()
        < 4
    )
    np.testing.assert_allclose(truth.depth_m, render.depth_m, rtol=2e-5)
    np.testing.assert_array_equal(truth.labels, render.labels)
    mounts = {link.child_frame_id: matrix(link) for link in topics["/tf_static"][0][1].transforms}
    poses = {stamp(tf.transforms[0]): matrix(tf.transforms[0]) for _, tf in topics["/tf"]}
    in_bag = poses[truth.stamp_ns] @ mounts[image.header.frame_id]
    np.testing.assert_allclose(in_bag, truth.odom_from_camera, atol=1e-9)


def test_saved_maps_are_indexed_by_x_then_y(bag, mine):
    truth = Truth(bag)
    assert (truth.frames, truth.map_frames) == (3, [0, 2])
    maps = truth.maps(2)
    x, y = maps.origin_m[:2] + np.array([500.5, 30.5]) * maps.cell_m
    assert maps.elevation_m[500, 30] == pytest.approx(mine.ground_height_m(x, y), abs=1e-3)
    part = mine.voxels(maps.origin_m + np.array([40, 20, 0]), maps.voxel_m, (50, 90, 80), 0.2)
    assert (maps.voxels[200:250, 100:190] == part).mean() > 0.9999


def test_the_same_seed_gives_the_same_bytes(bag, tmp_path):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    record(Truth(bag).drive(), 3, tmp_path)
    assert contents(tmp_path) == contents(bag)


def test_a_livox_bag_without_odometry(tmp_path):
    record(Drive("forest", lidar="livox", width=33, height=17), 1, tmp_path, odometry=False)
    topics = read(tmp_path)
    assert "/tf" not in topics
    assert "ring" not in {field.name for field in topics["/lidar/points"][0][1].fields}
    assert Truth(tmp_path).frame(0).depth_m.shape == (17, 33)


def test_bad_requests_are_named(bag, mine, tmp_path):
    with pytest.raises(PerceptionError, match="frames must be a whole number from 1"):
        record(mine, 0, tmp_path)
    with pytest.raises(PerceptionError, match="is not an empty folder"):
        record(mine, 1, bag)
    with pytest.raises(PerceptionError, match="has no readable truth"):
        Truth(tmp_path)
    with pytest.raises(PerceptionError, match=r"maps_000001\.npz is missing"):
        Truth(bag).maps(1)
    (tmp_path / "truth").mkdir()
    (tmp_path / "truth/truth.json").write_text('{"format": 99}')
    with pytest.raises(PerceptionError, match="format 99"):
        Truth(tmp_path)


def test_a_course_is_made_again_with_its_hazard(tmp_path):
    course = Course("drop", 2, 9.0, rings=4, width=16, height=16)
    record(course, 1, tmp_path)
    np.testing.assert_array_equal(Truth(tmp_path).drive().hazard_m, course.hazard_m)


def test_rings_are_refused_for_a_livox(tmp_path):
    with pytest.raises(PerceptionError, match="a Livox has no rings"):
        simulate(tmp_path / "out", lidar="livox", rings=16)
    assert not list(tmp_path.iterdir())
