"""A pose source that stops, jumps, slides or is upside down."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, from_rotation_vector, pose
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu, Odometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig

CAMERA = Camera(32, 20, 20.0, 20.0, 15.5, 9.5)
POINTS_M = np.random.default_rng(0).uniform(-6, 6, (2000, 3)).astype(np.float32)
FRAMES, SILENT = 70, range(15, 45)


def drive(source, lidar):
    yield Lens(CAMERA, CAMERA)
    yield Transform(0, "base_link", "camera", BODY_FROM_OPTICAL, static=True)
    yield Transform(0, "base_link", "lidar", np.eye(4), static=True)
    for frame in range(FRAMES):
        stamp_ns = (100 + frame) * SECOND_NS // 10
        link = Transform(stamp_ns, "odom", "base_link", pose(np.eye(3), (frame / 2, 0, 0)))
        if frame not in SILENT and source != "lidar":
            yield link if source == "tf" else Odometry(link)
        if lidar and not (source == "lidar" and frame in SILENT):
            yield Sweep(stamp_ns, "lidar", POINTS_M)
        yield Picture(stamp_ns, "camera", None)


@pytest.mark.parametrize(
    ("source", "lidar"), [("tf", True), ("tf", False), ("odometry", True), ("lidar", True)]
)
@pytest.mark.parametrize("named", [False, True])
def test_images_stand_alone_until_the_pose_returns(source, lidar, named):
    problems = Problems()
    rig = Rig(Config().updated({"motion.source": source} if named else {}), problems)
    placed = [item for sample in [*drive(source, lidar), None] for item in rig.add(sample)]
    frames = [item for item in placed if isinstance(item, Frame)]
    assert len(frames) == FRAMES
    before, alone, after = (list(run) for _, run in groupby(frames, lambda f: f.pose.source))
    assert [run[0].pose.source for run in (before, alone, after)] == [source, "none", source]
    assert abs(len(alone) - len(SILENT)) <= 4
    assert {frame.pose.link.parent for frame in alone} == {"level"}
    assert len({frame.pose.epoch for frame in frames}) == len(alone) + 2
    assert all(frame.lidar for frame in alone) == (lidar and source != "lidar")
    assert problems.counts["pose lost"] == 1


def poses_of(samples, settings=None):
    problems = Problems()
    rig = Rig(Config().updated(settings or {}), problems)
    placed = [item for sample in [*samples, None] for item in rig.add(sample)]
    return [item for item in placed if isinstance(item, Pose)], problems


def lidar_drive(place, source="tf", frames=20, points_m=lambda _: POINTS_M):
    """Poses come at 50 Hz. `place` takes seconds."""
    yield Transform(0, "base_link", "lidar", np.eye(4), static=True)
    for tick in range(5 * frames + 5):
        stamp_ns = 100 * SECOND_NS + tick * SECOND_NS // 50
        link = Transform(stamp_ns, "odom", "base_link", place(tick / 50))
        if source != "lidar":
            yield link if source == "tf" else Odometry(link)
        if tick % 5 == 0 and tick < 5 * frames:
            yield Sweep(stamp_ns, "lidar", points_m(tick / 50))


def yawed(degrees, x_m=0.0, y_m=0.0):
    return pose(from_rotation_vector(np.radians([0, 0, degrees])), (x_m, y_m, 0))


@pytest.mark.parametrize("source", ["tf", "odometry"])
@pytest.mark.parametrize("jump", [yawed(0, 0, 1.5), yawed(25), yawed(0, -8)])
def test_a_jump_in_the_odometry_starts_new_maps_and_is_no_speed(source, jump):
    def place(time_s):
        return yawed(0, 8 * time_s) @ (jump if time_s > 0.95 else np.eye(4))

    poses, problems = poses_of(lidar_drive(place, source))
    assert [len(list(run)) for _, run in groupby(poses, lambda each: each.epoch)] == [10, 10]
    assert all(each.twist[0] == pytest.approx(8, abs=1) for each in poses[1:])
    assert "leapt" in problems.causes["odometry jumped"]


@pytest.mark.parametrize("tick", [49, 50, 51])
def test_one_wild_pose_is_no_motion_within_any_map(tick):
    def place(time_s):
        return yawed(0, 8 * time_s, 3.0 * (round(50 * time_s) == tick))

    poses, problems = poses_of(lidar_drive(place))
    for _, run in groupby(poses, lambda each: each.epoch):
        assert np.ptp([each.link.parent_from_child[1, 3] for each in run]) == 0
    assert len(poses) >= 19 and "odometry jumped" in problems.counts


def test_odometry_that_goes_on_at_another_speed_after_a_jump_is_soon_believed():
    poses, _ = poses_of(lidar_drive(lambda time_s: yawed(0, 50 * max(time_s - 0.5, 0))))
    assert len({each.epoch for each in poses[-10:]}) == 1
    assert poses[-1].twist[0] == pytest.approx(50)


def test_a_jump_that_is_dated_in_the_future_ends_when_the_clock_is_put_right():
    def misdated(sample):
        wrong = isinstance(sample, Transform) and 101 < sample.stamp_ns / 1e9 < 102
        return replace(sample, stamp_ns=sample.stamp_ns + 600 * SECOND_NS * wrong)

    samples = lidar_drive(lambda time_s: yawed(0, 0, 30.0 * (time_s <= 1)), frames=50)
    poses, _ = poses_of(map(misdated, samples))
    assert [(each.source, each.link.stamp_ns) for each in poses[-1:]] == [("tf", 104_900_000_000)]


@pytest.mark.parametrize(("resumes_m", "epochs"), [(0.0, 2), (9.0, 1), (16.0, 1), (30.0, 2)])
def test_after_all_has_been_silent_the_odometry_must_resume_where_it_can_be(resumes_m, epochs):
    def place(time_s):
        return yawed(0, 8 * time_s if time_s < 1 else resumes_m)

    samples = [s for s in lidar_drive(place, frames=30) if not 101 <= s.stamp_ns / 1e9 < 102]
    assert len({each.epoch for each in poses_of(samples)[0]}) == epochs


def test_hard_driving_and_noise_are_no_jump():
    random = np.random.default_rng(1)

    def place(time_s):
        braked_m = 20 * time_s - 4.5 * time_s**2
        return yawed(40 * np.sin(3 * time_s), braked_m + random.normal(0, 0.05))

    poses, problems = poses_of(lidar_drive(place))
    assert len({each.epoch for each in poses}) == 1
    assert not problems.counts


def test_lidar_odometry_is_not_trusted_on_a_bare_road_and_resumes_beyond_it():
    x, y = np.mgrid[-20:20:0.4, -20:20:0.4].reshape(2, -1)
    cutting_m = np.column_stack([x, y, np.maximum(np.abs(y) - 6, 0) - 2]).astype(np.float32)

    def points_m(time_s):
        return cutting_m if 0.5 < time_s < 2 else POINTS_M

    poses, _ = poses_of(lidar_drive(lambda _: np.eye(4), "lidar", 30, points_m))
    before, bare, after = (list(run) for _, run in groupby(poses, lambda each: each.epoch))
    assert [run[0].link.parent for run in (before, bare, after)] == ["odom", "level", "odom"]
    assert len(bare) >= 10
    assert all("slides" in each.fault for each in bare)
    assert not after[0].fault


def passing(time_s):
    """At 2 m/s."""
    return POINTS_M - np.float32([2 * time_s, 0, 0])


@pytest.mark.parametrize(("frozen_s", "epochs"), [(0.8, 1), (2.0, 2)])
def test_a_frozen_lidar_is_not_taken_for_a_standing_vehicle(frozen_s, epochs):
    def points_m(time_s):
        return passing(1.5 if 1.5 < time_s < 1.55 + frozen_s else time_s)

    poses, problems = poses_of(lidar_drive(lambda _: np.eye(4), "lidar", 45, points_m))
    times_s = np.array([each.link.stamp_ns / SECOND_NS - 100 for each in poses])
    assert not ((times_s > 1.55) & (times_s < 1.55 + frozen_s)).any()
    assert problems.causes["LiDAR frozen"] == "'lidar' repeats one cloud"
    assert len({each.epoch for each in poses if each.source == "lidar"}) == epochs
    assert poses[-1].twist[0] == pytest.approx(2, abs=0.1)


def test_clouds_that_are_each_sent_twice_are_no_fault_and_no_halt():
    drive = lidar_drive(lambda _: np.eye(4), "lidar", 40, lambda s: passing((s + 0.01) // 0.2 / 5))
    poses, problems = poses_of(drive)
    assert not problems.counts
    assert [each.twist[0] for each in poses[-5:]] == pytest.approx([2] * 5, abs=0.2)


FLIP = pose(np.diag([1.0, -1, -1]))


@pytest.mark.parametrize(
    ("world", "body", "imu", "refused"),
    [
        (FLIP, np.eye(4), None, True),
        (FLIP, np.eye(4), 1, True),
        (FLIP, FLIP, 1, True),
        (np.eye(4), np.eye(4), 1, False),
        (np.eye(4), np.eye(4), -1, False),
    ],
    ids=["NED", "NED and IMU", "NED and FRD", "ENU", "ENU and an IMU of the wrong sign"],
)
def test_poses_with_z_down_are_named_and_never_mapped(world, body, imu, refused):
    samples = [
        Lens(CAMERA, CAMERA),
        Transform(0, "base_link", "camera", body @ BODY_FROM_OPTICAL, static=True),
        Transform(0, "base_link", "imu", body, static=True),
    ]
    for stamp_ns in range(SECOND_NS, 2 * SECOND_NS, SECOND_NS // 10):
        samples += [Imu(stamp_ns, "imu", np.array([0, 0, 9.81 * imu]), None)] if imu else []
        samples += [Transform(stamp_ns, "odom", "base_link", world @ body)]
        samples += [Picture(stamp_ns, "camera", None)]
    poses, problems = poses_of(samples, {"topics.lidar": "none"})
    assert len(poses) == (0 if refused else 10)
    assert any("z down (NED)" in cause for cause in problems.causes.values()) == refused
