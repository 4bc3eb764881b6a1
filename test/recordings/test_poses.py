"""IMUs and trees of frames as rigs really send them, where no odometry gives the pose."""

from dataclasses import replace

import numpy as np
import pytest
from mapping.yard import Yard
from recordings import rigs
from recordings.rigs import CLOUD, IMU

from depth_perception.geometry.poses import invert, rotation_vector
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.maps import decode_evidence, evidence
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.motion import decode_imu, decode_transforms

SENSORS = ("camera_optical", "lidar")


@pytest.fixture(scope="module")
def drive(mine_bag):
    messages = rigs.messages_of(mine_bag)
    return messages[: len(messages) * 2 // 3]


@pytest.fixture(scope="module")
def tree(drive):
    return rigs.tree_of(drive)


@pytest.fixture
def sense(tmp_path):
    return lambda messages, settings=None: rigs.Sensed(rigs.write_bag(messages, tmp_path), settings)


def assert_follows(sensed, tree, within_m=0.4):
    """The camera moves as it truly did, in a frame that has z up."""
    first, last = sensed.frames[0], sensed.frames[-1]
    true = [tree.lookup("odom", "camera_optical", f.picture.stamp_ns) for f in (first, last)]
    error = invert(invert(true[0]) @ true[1]) @ invert(first.odom_from_camera)
    error = error @ last.odom_from_camera
    assert len(sensed.frames) > 5 and np.linalg.norm((true[1] - true[0])[:3, 3]) > 3
    assert np.linalg.norm(error[:3, 3]) < within_m
    assert np.linalg.norm(rotation_vector(error)) < np.radians(2)
    assert last.odom_from_camera[2, 1] < -0.9


def with_imu(drive, tree, *, gravity=1, sign=1, turning=1.0, world=None):
    def change(message, _):
        imu = decode_imu(message)
        attitude = tree.lookup("odom", imu.frame, stamp_ns(message.header))
        force = sign * (imu.force - (1 - gravity) * 9.81 * attitude[2, :3])
        told = [] if world is None else [np.diag([*world, 1]) @ attitude]
        return standard.imu(message.header, force, turning * imu.turning_rad_s, *told)

    return rigs.changed(rigs.without(drive, "/tf"), [IMU], change)


@pytest.mark.parametrize(
    "form",
    [{"gravity": 0, "world": (1, 1, 1)}, {"gravity": 0}, {"world": (1, -1, -1)}],
    ids=["without gravity", "without gravity or attitude", "NED"],
)
def test_forms_of_imu(drive, tree, sense, form):
    assert_follows(sense(with_imu(drive, tree, **form)), tree)


def test_a_gyroscope_in_degrees_is_left_out(drive, tree, sense):
    sensed = sense(with_imu(drive, tree, turning=np.degrees(1)))
    assert_follows(sensed, tree)
    assert "rad/s" in sensed.problems.notices["the gyroscope is not used"]


def test_an_accelerometer_of_the_wrong_sign_is_named(drive, tree, sense):
    sensed = sense(with_imu(drive, tree, sign=-1))
    assert not sensed.sweeps
    assert "'base_link' is upside down" in sensed.problems.causes["sweep dropped"]


@pytest.mark.parametrize("parent", ["base_link", "sensor_bar", "camera_optical"])
def test_mounts_that_are_sent_on_tf_are_no_odometry(drive, tree, sense, parent):
    """As by ROS 1's static_transform_publisher."""
    truly = parent if parent in SENSORS else "base_link"
    imu = next(message for topic, _, message in drive if topic == IMU).header.frame_id
    children = [child for child in (*SENSORS, imu) if child != parent]
    mounts = [(child, tree.lookup(truly, child, 0)) for child in children]
    sent = [
        ("/tf", t, standard.transforms([Transform(t + 10**8, parent, *each) for each in mounts]))
        for t in range(drive[0][1] - 10**8, drive[-1][1], 10**8)
    ]
    sensed = sense(rigs.without(drive, "/tf", "/tf_static") + sent)
    assert sensed.frames[-1].pose.source == "lidar"
    assert_follows(sensed, tree)


def test_sensors_that_each_have_a_pose_in_odom_keep_it(drive, tree, sense):
    def apart(message, _):
        (link,) = decode_transforms(message, static=False)
        poses = {child: tree.lookup("odom", child, link.stamp_ns) for child in SENSORS}
        links = [replace(link, child=child, parent_from_child=at) for child, at in poses.items()]
        return standard.transforms(links)

    sensed = sense(rigs.changed(rigs.without(drive, "/tf_static"), ["/tf"], apart))
    assert_follows(sensed, tree, within_m=0.01)


def test_an_odometry_topic_overrules_a_static_link_to_odom(drive, tree, sense):
    sensed = sense(rigs.mounted(rigs.as_odometry(drive), "odom", "base_link", np.eye(4)))
    assert_follows(sensed, tree, within_m=0.01)
    assert not any(frame.pose.broadcast for frame in sensed.frames)


def test_sensors_that_nothing_links_to_the_vehicle_mean_stop(drive, sense):
    sensed = sense(rigs.without(drive, "/tf_static"))
    assert "nothing links 'lidar' to 'base_link'" in sensed.problems.causes["sensor not placed"]
    assert all(decode_evidence(evidence(each)).vehicle.unlinked for each in sensed.sweeps)
    yard = Yard().drive(8, 0.5)
    assert yard.advice(unlinked=True).stop and not yard.advice().stop


def test_a_static_link_to_odom_is_named(drive, sense):
    sensed = sense(rigs.mounted(rigs.without(drive, "/tf"), "odom", "base_link", np.eye(4)))
    assert "is static" in sensed.problems.notices["the vehicle is taken to stand still"]


@pytest.mark.parametrize(
    ("settings", "notice"),
    [
        ({"frames.base": "/base_link"}, ""),
        ({"frames.static": "base_link lidar 0 0 2 0 0 0 1"}, ""),
        ({"frames.base": "base_lnk"}, "no message has the frame 'base_lnk'"),
        ({"frames.static": "lidar camra 0 0 1 0 0 0 1"}, "no message has the frame 'camra'"),
        ({"frames.static": "mast base_link 0 0 1 0 0 0 1"}, "name that frame as the parent"),
    ],
)
def test_frames_in_the_settings_that_go_wrong_are_named(drive, sense, settings, notice):
    sensed = sense(rigs.without(drive, CLOUD), settings)
    said = " ".join(sensed.problems.notices.values())
    assert (
        notice in said if notice else (said, sensed.frames[0].pose.link.child) == ("", "base_link")
    )
