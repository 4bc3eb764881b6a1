from dataclasses import replace

import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.geometry.poses import from_quaternion, invert, pose
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.motion import Imu, Odometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig
from depth_perception.simulation.drive import Drive, stamp_ns
from depth_perception.simulation.record import record
from depth_perception.simulation.truth import Truth


def read(path):
    with Bag(path, Config()) as bag:
        return [sample for item in bag.records(Problems()) for sample in item.samples]


@pytest.fixture(scope="module")
def samples(mine_bag):
    return read(mine_bag)


@pytest.fixture(scope="module")
def drive(mine_bag):
    return Truth(mine_bag).drive()


class Outcome:
    def __init__(self, samples, settings=None):
        self.problems = Problems()
        rig = Rig(Config().updated(settings or {}), self.problems)
        placed = []
        for sample in [*samples, None]:
            placed += (new := rig.add(sample))
            for item in new:  # What is broadcast comes back, as it does on /tf.
                if isinstance(item, Pose) and item.broadcast:
                    placed += rig.add(item.broadcast)
        self.poses, self.sweeps, self.frames = (
            [item for item in placed if isinstance(item, kind)]
            for kind in (Pose, PlacedSweep, Frame)
        )


def is_tf(sample):
    return isinstance(sample, Transform) and not sample.static


def ground_error_m(placed, drive):
    x, y, z = (placed.origin_m + placed.rays_m).T
    return np.median(np.abs(z - drive.ground_height_m(x, y)))


def test_sweeps_are_deskewed_onto_the_true_ground(samples, drive):
    placed = Outcome(samples).sweeps[5]
    skewed = [replace(s, time_s=None) if isinstance(s, Sweep) else s for s in samples]
    assert ground_error_m(placed, drive) < 0.01
    assert ground_error_m(placed, drive) < ground_error_m(Outcome(skewed).sweeps[5], drive) / 1.5


def test_returns_are_moved_to_the_time_of_the_image(samples, drive):
    frames = Outcome(samples).frames
    assert len(frames) == 12
    points_m = frames[5].lidar_points_m()
    points_m = points_m[(points_m[:, 2] > 3) & (points_m[:, 2] < 15)]
    u, v = np.rint((points_m / points_m[:, 2:]) @ drive.camera.matrix.T).astype(int)[:, :2].T
    inside = (u >= 0) & (u < 320) & (v >= 0) & (v < 200)
    true_m = drive.render(5).depth_m[v[inside], u[inside]]
    assert np.median(np.abs(points_m[inside, 2] / true_m - 1)) < 0.01


def test_an_odometry_topic_does_what_tf_does_and_is_broadcast(samples):
    by_tf = Outcome(samples)
    by_topic = Outcome([Odometry(s) if is_tf(s) else s for s in samples])
    assert {(p.source, p.broadcast) for p in by_tf.poses} == {("tf", None)}
    assert {(p.source, p.broadcast.child) for p in by_topic.poses} == {("odometry", "base_link")}
    np.testing.assert_allclose(by_topic.sweeps[7].rays_m, by_tf.sweeps[7].rays_m, atol=1e-4)


def test_a_footprint_link_on_tf_is_not_taken_for_odometry(samples):
    def split(link):
        still = Transform(link.stamp_ns, "base_footprint", link.child, np.eye(4))
        return still, Odometry(replace(link, child="base_footprint"))

    poses = Outcome([each for s in samples for each in (split(s) if is_tf(s) else [s])]).poses
    assert {(p.source, p.broadcast.child) for p in poses} == {("odometry", "base_footprint")}
    assert poses[-1].twist[0] > 3


def test_lidar_odometry_goes_on_from_its_last_pose_after_an_outage(samples):
    sweeps = [s for s in samples if isinstance(s, Sweep)]
    blank = [s.select(np.zeros(len(s.points_m), bool)) for s in sweeps[6:10]]
    static = [s for s in samples if isinstance(s, Transform) and s.static]
    poses = Outcome([*static, *sweeps[:6], *blank, *sweeps[10:]]).poses
    assert "none" in {p.source for p in poses}
    before_m, after_m = (p.link.parent_from_child[:3, 3] for p in (poses[5], poses[10]))
    assert np.linalg.norm(after_m - before_m) < 1 < np.linalg.norm(before_m)


def test_poses_far_from_the_origin_lose_nothing(samples):
    away = pose(np.eye(3), (500_000, 5_000_000, -100))
    moved = [
        replace(s, parent_from_child=away @ s.parent_from_child) if is_tf(s) else s for s in samples
    ]
    near, far = Outcome(samples).frames[6], Outcome(moved).frames[6]
    np.testing.assert_allclose(far.lidar_points_m(), near.lidar_points_m(), atol=1e-4)


@pytest.mark.parametrize(
    ("lidar", "unit"), [("spinning", 1.0), ("livox", 9.81)], ids=["m/s^2", "g"]
)
def test_lidar_odometry_holds_on_rough_ground_and_is_levelled_by_the_imu(tmp_path, lidar, unit):
    drive = Drive("mine", 3, lidar, rings=32, width=64, height=40)
    record(drive, 45, tmp_path, odometry=False)
    scaled = [replace(s, force=s.force / unit) if isinstance(s, Imu) else s for s in read(tmp_path)]
    poses = Outcome(scaled).poses
    assert {p.source for p in poses} == {"lidar"}
    estimated = [p.link.parent_from_child for p in poses]
    true = [drive.odom_from_base((p.link.stamp_ns - stamp_ns(0)) / SECOND_NS) for p in poses]
    tilts_deg = np.degrees(
        [np.arccos(e[2, :3] @ t[2, :3]) for e, t in zip(estimated, true, strict=True)]
    )
    assert tilts_deg[0] > 4
    assert tilts_deg[-1] < 2
    driven_m = np.linalg.norm(true[-1][:3, 3] - true[0][:3, 3])
    assert np.linalg.norm(estimated[-1][:3, 3]) == pytest.approx(driven_m, rel=0.05)


def test_without_any_pose_each_frame_stands_alone(samples):
    frames = Outcome([s for s in samples if not is_tf(s) and not isinstance(s, Sweep)]).frames
    assert {frame.pose.source for frame in frames} == {"none"}
    assert len({frame.pose.epoch for frame in frames}) == 12


def test_a_lidar_on_another_clock_is_never_paired_and_the_gap_is_named(samples):
    late = [
        replace(s, stamp_ns=s.stamp_ns + 37 * SECOND_NS) if isinstance(s, Sweep) else s
        for s in samples
    ]
    outcome = Outcome([s for s in late if not is_tf(s)], {"motion.source": "none"})
    assert not any(frame.lidar for frame in outcome.frames)
    assert "lidar.time_offset_s to about -36.8" in outcome.problems.causes["clock gap"]


def test_a_looping_bag_starts_a_new_epoch_and_keeps_its_static_transforms(samples):
    again = [s for s in samples if not (isinstance(s, Transform) and s.static)]
    frames = Outcome(samples + again).frames
    assert frames[-1].pose.epoch != frames[0].pose.epoch
    np.testing.assert_allclose(frames[-1].lidar_points_m(), frames[11].lidar_points_m(), atol=1e-4)


def test_lidar_odometry_ends_within_three_percent_on_a_real_drive(data):
    poses = Outcome(read(data / "bags" / "kitti_no_odometry")).poses
    rows = np.loadtxt(data / "bags" / "kitti_no_odometry.poses.txt")
    first, last = (from_quaternion(row[4:], row[1:4]) for row in rows[[0, -1]])
    estimated = invert(poses[0].link.parent_from_child) @ poses[-1].link.parent_from_child
    driven_m = np.linalg.norm(np.diff(rows[:, 1:4], axis=0), axis=1).sum()
    assert len(poses) == 40
    assert np.linalg.norm((invert(first) @ last - estimated)[:3, 3]) < 0.03 * driven_m


def test_a_lidar_keeps_its_name_when_its_transform_comes_late():
    """Else the maps would wait for the LiDAR of the first name for ever."""
    pipeline, names = Pipeline(Config()), []
    points_m = np.random.default_rng(0).uniform(-9, 9, (500, 3)).astype(np.float32)
    for tick in range(10, 14):
        samples = [Transform(tick * SECOND_NS // 10, "odom", "base_link", np.eye(4))]
        samples += [Transform(0, "base_link", "lidar", np.eye(4), static=True)] * (tick == 12)
        samples += [Sweep(tick * SECOND_NS // 10, "base_link", points_m, unit=n) for n in (0, 1)]
        sensed = [item for sample in samples for item in pipeline.sense(sample)]
        names.append([item.sensor for item in sensed if not isinstance(item, Pose)])
    assert names[0] == names[-1]
    assert len(set(names[0])) == 2
