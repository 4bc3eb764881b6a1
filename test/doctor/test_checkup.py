from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from depth_perception.config import Config
from depth_perception.doctor.extrinsic import Fit, Scene, check_alignment
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import pose, quaternion
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig
from depth_perception.simulation.truth import Truth

IMAGE, INFO, LIDAR = "/camera/image_raw/compressed", "/camera/camera_info", "/lidar/points"


@pytest.fixture(scope="module")
def messages(mine_bag):
    with Bag(mine_bag, Config()) as bag:
        return [(r.input.topic, bag.message(r), r.time_ns) for r in bag.records(Problems())]


def write(folder, messages):
    folder.mkdir()
    with BagWriter(folder) as bag:
        for topic, message, time_ns in sorted(messages, key=lambda it: it[2]):
            bag.write(topic, message, time_ns)
    return folder


def later(message, seconds):
    header = deepcopy(message.header)
    header.stamp.sec += seconds
    return replace(message, header=header)


def test_a_sound_bag_has_no_fault_and_is_described(examine, mine_bag):
    found = examine(mine_bag)
    assert found.faults == []
    rows = [" ".join(line.split()) for line in found.text.splitlines()]
    assert f"{IMAGE} sensor_msgs/CompressedImage 12 10.0 - image, 320x200 compressed" in rows
    assert "/tf_static tf2_msgs/TFMessage 1 - reliable, latched tf_static" in rows
    assert "image odom => base_link -> camera_optical" in rows
    assert f"{LIDAR} fits the image" in found.text
    launch = ["ros2", "launch", "depth_perception", "vehicle.launch.py"]
    topics = [f"image:={IMAGE}", f"camera_info:={INFO}", f"lidar:={LIDAR}", "imu:=/imu/data"]
    assert found.commands == [launch + topics]
    assert list(found.pictures) == ["lidar"]


def turned_camera(true, turn_deg):
    wrong = true @ pose(Rotation.from_rotvec(turn_deg, degrees=True).as_matrix())
    numbers = [*wrong[:3, 3], *quaternion(wrong)]
    return {"frames.static": " ".join(["base_link camera_optical", *map(str, numbers)])}


def test_a_camera_that_is_far_off_is_a_fault_with_no_correction(examine, mine_bag):
    true = Truth(mine_bag).drive().rig.base_from_camera
    found = examine(mine_bag, turned_camera(true, (6, 8, 0)))
    assert len(found.faults) == 1 and "is turned by 10." in found.faults[0] and not found.fixes


@pytest.mark.parametrize("turn_deg", [(2, 0, 0), (0, -2, 0), (0, 0, 2)])
def test_two_degrees_are_noticed_and_the_correction_is_the_truth(examine, mine_bag, turn_deg):
    true = Truth(mine_bag).drive().rig.base_from_camera
    found = examine(mine_bag, turned_camera(true, turn_deg))
    assert len(found.faults) == 1 and "is turned by" in found.faults[0]
    assert f"frames.static:={found.fixes['frames.static']}" in found.commands[0]
    corrected = static_links(found.fixes["frames.static"])["camera_optical"].parent_from_child
    np.testing.assert_allclose(corrected, true, atol=np.radians(0.3))


@pytest.mark.parametrize("spoil", [np.zeros_like, np.fliplr, np.flipud])
def test_an_image_that_shows_nothing_of_the_sweep_gives_no_verdict(mine_bag, spoil):
    rig = Rig(Config(), Problems())
    with Bag(mine_bag, Config()) as bag:
        placed = [p for r in bag.records(Problems()) for s in r.samples for p in rig.add(s)]
    scenes = [Scene.of(frame) for frame in placed if isinstance(frame, Frame)][::4]
    assert check_alignment(scenes).fit is Fit.ALIGNED
    assert check_alignment([replace(s, rgb=spoil(s.rgb).copy()) for s in scenes]).fit is Fit.UNKNOWN


def test_another_clock_is_named_and_the_offset_puts_it_right(examine, messages, tmp_path):
    bag = write(tmp_path / "b", [(t, later(m, 37) if t == LIDAR else m, n) for t, m, n in messages])
    found = examine(bag)
    assert len(found.faults) == 1 and found.faults[0].startswith(f"the stamps of {LIDAR} are 3")
    assert float(found.fixes["lidar.time_offset_s"]) == pytest.approx(-37, abs=0.03)
    assert examine(bag, found.fixes).faults == []


def test_a_delay_in_recording_is_not_taken_for_another_clock(examine, messages, tmp_path):
    delayed = [(t, m, n + 2 * 10**9 * (t == LIDAR)) for t, m, n in messages]
    found = examine(write(tmp_path / "b", delayed))
    assert found.faults == [] and "recorded with a delay" in found.text
    assert "fits the image" in found.text


@pytest.mark.parametrize(
    ("missing", "fault"),
    [
        (["/tf_static"], "no transform connects 'camera_optical' and 'lidar'"),
        ([INFO], f"there is no valid CameraInfo for {IMAGE}"),
        ([IMAGE, LIDAR], "there are neither camera images nor LiDAR sweeps"),
        ([IMAGE, INFO], None),
    ],
)
def test_what_is_missing_is_named_once(examine, messages, tmp_path, missing, fault):
    found = examine(write(tmp_path / "b", [it for it in messages if it[0] not in missing]))
    assert found.faults == ([fault] if fault else [])


def test_two_cameras_and_two_lidars_give_every_choice(examine, messages, tmp_path):
    twins = [(f"/rear{t}", m, n) for t, m, n in messages if t in (IMAGE, INFO, LIDAR)]
    found = examine(write(tmp_path / "b", messages + twins))
    assert found.faults == [] and list(found.pictures) == ["lidar", "lidar2"]
    assert {tuple(words[4:7]) for words in found.commands} == {
        (f"image:={side}{IMAGE}", f"camera_info:={side}{INFO}", f"lidar:={lidar}")
        for side in ("", "/rear")
        for lidar in (LIDAR, f"/rear{LIDAR}", f"{LIDAR},/rear{LIDAR}")
    }


def test_a_bag_that_was_cut_off_is_described(examine, mine_bag, tmp_path):
    whole = next(mine_bag.glob("*.mcap")).read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: len(whole) * 2 // 3])
    found = examine(tmp_path)
    assert found.faults == [] and "cut.mcap was cut off" in found.text and found.pictures


def test_real_bags_raise_no_alarm(examine, data):
    found = {bag.name: examine(bag) for bag in (data / "bags").iterdir() if bag.is_dir()}
    assert [fault for each in found.values() for fault in each.faults] == []
    assert "fits the image, on" in found["kitti_turn"].text


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("pointcloudset/test.mcap", "sensor_msgs/PointCloud2"),
        ("embag/test_large.bag", "nav_msgs/Odometry"),
        ("cloudini/dds_message.bin", "returns a sweep"),
        ("plotjuggler/rosbag2_test", "sensor_msgs/Imu"),
        ("rosbag2/mcap/talker", "reliable, latched"),
        ("rosbag2/sqlite3/talker", "reliable, latched"),
        ("rosbag2/sqlite3/wbag", "std_msgs/String"),
    ],
)
def test_other_peoples_bags_are_described(examine, data, name, kind):
    assert kind in examine(data / "foreign_bags" / name).text


def test_a_folder_of_bags_names_them(examine, messages, tmp_path):
    write(tmp_path / "my drive", messages[:3])
    with pytest.raises(PerceptionError, match=r"holds bags; name one: '.*/my drive'"):
        examine(tmp_path)
