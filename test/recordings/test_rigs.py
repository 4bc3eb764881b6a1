"""What rigs really send, written to a bag and held against the clean form of the same drive."""

import numpy as np
import pytest
from recordings.rigs import (
    BASE_FROM_REAR,
    BOTH,
    CLOUD,
    IMAGE,
    IMU,
    INFO,
    SMALL,
    Sensed,
    as_odometry,
    assert_same,
    changed,
    in_frame,
    messages_of,
    mounted,
    moved,
    restamped,
    shifted,
    tree_of,
    with_rear_lidar,
    without,
    write_bag,
)
from scipy.spatial import KDTree

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, invert, pose, transform
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import make
from depth_perception.recordings import offline
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.clouds import decode_sweep, point_records
from depth_perception.sensors.headers import stamp_ns
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record

FRAMES = 14


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """(topic, recorded time, message) of the clean bag."""
    folder = tmp_path_factory.mktemp("drive")
    record(Drive("mine", seed=3, rings=16, width=96, height=64), FRAMES, folder)
    return messages_of(folder)


@pytest.fixture(scope="module")
def dense(mine_bag):
    """The same drive with enough rings for LiDAR odometry."""
    return messages_of(mine_bag)


@pytest.fixture(scope="module")
def tree(drive):
    return tree_of(drive)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    return lambda messages: write_bag(messages, tmp_path_factory.mktemp("bag"))


@pytest.fixture(scope="module")
def clean(drive, write):
    return Sensed(write(drive))


def run(path, out, settings=None):
    config = Config().updated(SMALL | (settings or {}))
    with Bag(path, config) as bag:
        offline.run(bag, config, out, lambda *_: None)
    return messages_of(out)


# Several LiDARs


@pytest.fixture(scope="module")
def two_lidars(drive, tree):
    return with_rear_lidar(drive, tree, np.s_[::2], np.s_[1::2])


def test_two_lidars_are_listed_ready_to_paste(two_lidars, write):
    with pytest.raises(PerceptionError, match=r"or topics\.lidar=/lidar/points,/rear/points$"):
        Sensed(write(two_lidars))


@pytest.mark.parametrize("sent_in", ["own frames", "base_link"])
def test_two_lidars_feed_one_map_from_their_own_origins(two_lidars, write, clean, tree, sent_in):
    if sent_in == "base_link":
        mounts = {"lidar": tree.lookup("base_link", "lidar", 0), "rear_lidar": BASE_FROM_REAR}
        two_lidars = changed(
            two_lidars,
            BOTH["topics.lidar"],
            lambda m, _: moved(m, "base_link", mounts[m.header.frame_id]),
        )
    sensed = Sensed(write(two_lidars), BOTH)
    assert not sensed.problems.counts
    assert len({sweep.epoch for sweep in sensed.sweeps}) == 1
    whole = clean.sweeps[6]
    pair = [each for each in sensed.sweeps if each.stamp_ns == whole.stamp_ns]
    front, rear = sorted(pair, key=lambda each: each.sensor)
    np.testing.assert_allclose(front.origin_m, whole.origin_m, atol=1e-6)
    rear_m = (whole.vehicle.odom_from_base @ BASE_FROM_REAR)[:3, 3]
    np.testing.assert_allclose(rear.origin_m, rear_m, atol=1e-6)
    points_m = np.vstack([each.origin_m + each.rays_m for each in (front, rear)])
    assert KDTree(points_m).query(whole.origin_m + whole.rays_m)[0].mean() < 0.01
    for frame, wanted in zip(sensed.frames, clean.frames, strict=True):
        assert len(frame.solid_points_m()) > 0.9 * len(wanted.solid_points_m())


def test_lidar_odometry_goes_on_with_the_second_lidar_if_the_first_stops(dense, tree, write, clean):
    end_ns, both = clean.sweeps[4].stamp_ns, with_rear_lidar(dense, tree, np.s_[:], np.s_[:])
    lasting = [it for it in without(both, "/tf") if it[0] != CLOUD or it[1] < end_ns]
    rear = [s for s in Sensed(write(lasting), BOTH).sweeps if "rear_lidar" in s.sensor]
    assert len(rear) == 12
    assert {sweep.frame for sweep in rear} == {"odom"}
    driven_m, true_m = (
        np.linalg.norm(sweeps[11].vehicle.position_m - sweeps[3].vehicle.position_m)
        for sweeps in (rear, clean.sweeps)
    )
    assert driven_m == pytest.approx(true_m, rel=0.1)


def test_each_lidar_has_a_time_offset_of_its_own(two_lidars, write):
    path = write(shifted(two_lidars, ["/rear/points"], -50))
    with pytest.raises(PerceptionError, match=r"/rear/points .* lidar.further_offsets_s .* 50.0"):
        Sensed(path, BOTH)
    assert len(Sensed(path, BOTH | {"lidar.further_offsets_s": [50]}).sweeps) == 2 * FRAMES


# Frames


@pytest.mark.parametrize("poses", [list, as_odometry], ids=["tf", "odometry"])
@pytest.mark.parametrize("frame", ["base_link", "odom"])
def test_rays_start_at_the_lidar_whatever_the_clouds_frame(drive, write, clean, tree, frame, poses):
    def move(cloud, _):
        return moved(cloud, f"/{frame}", tree.lookup(frame, "lidar", stamp_ns(cloud.header)))

    assert_same(Sensed(write(poses(changed(drive, [CLOUD], move)))), clean)


def test_a_float64_cloud_in_a_far_map_frame_loses_nothing(drive, write, clean, tree):
    away = pose(np.eye(3), (500_000, 5_000_000, -100))

    def move(cloud, _):
        odom_from_lidar = tree.lookup("odom", "lidar", stamp_ns(cloud.header))
        return moved(cloud, "map", away @ odom_from_lidar, kind="f8")

    assert_same(Sensed(write(mounted(changed(drive, [CLOUD], move), "map", "odom", away))), clean)


@pytest.mark.parametrize("name", ["camera_link", "front"])
@pytest.mark.parametrize("has_optical", [True, False])
def test_an_image_in_a_body_frame_gets_an_optical_one(drive, write, clean, tree, name, has_optical):
    base_from_body = tree.lookup("base_link", "camera_optical", 0) @ invert(BODY_FROM_OPTICAL)
    messages = changed(drive, [IMAGE, INFO], lambda m, _: in_frame(m, f"/{name}"))
    messages = mounted(messages, "base_link", name, base_from_body)
    if has_optical:
        messages = mounted(messages, name, "eye", BODY_FROM_OPTICAL)
    sensed = Sensed(write(messages))
    assert_same(sensed, clean)
    (optical,) = {frame.picture.frame for frame in sensed.frames}
    assert optical == ("eye" if has_optical else f"{name.removesuffix('_link')}_optical_frame")
    assert [(link.parent, link.child) for link in sensed.links] == [(name, optical)][has_optical:]
    assert f"'{name}' has x forward" in sensed.problems.notices["camera frame is not optical"]


def test_an_optical_frame_is_left_alone_whatever_its_name(drive, write, clean, tree):
    messages = changed(drive, [IMAGE, INFO], lambda m, _: in_frame(m, "camera_link"))
    base_from_camera = tree.lookup("base_link", "camera_optical", 0)
    sensed = Sensed(write(mounted(messages, "base_link", "camera_link", base_from_camera)))
    assert_same(sensed, clean)
    assert not sensed.problems.notices


# Clouds


def test_absent_point_times_give_one_notice(drive, write, caplog):
    def bare(cloud, _):
        return standard.point_cloud(
            cloud.header, standard.point_records(decode_sweep(cloud).points_m)
        )

    assert len(Sensed(write(changed(drive, [CLOUD], bare))).sweeps) == FRAMES
    assert caplog.text.count("not deskewed") == 1


@pytest.mark.parametrize("poses", [list, lambda m: without(m, "/tf")], ids=["tf", "lidar"])
def test_the_body_is_neither_obstacle_nor_landmark(dense, write, tree, poses):
    body_m = np.random.default_rng(0).uniform((-1.8, -1, 0.5), (1, 1, 2.8), (3000, 3))
    body_m = transform(tree.lookup("lidar", "base_link", 0), body_m)

    def with_body(cloud, _):
        records = point_records(cloud)
        body = np.resize(records, len(body_m))
        body["x"], body["y"], body["z"] = body_m.T
        return standard.point_cloud(cloud.header, np.concatenate([records, body]))

    short = poses(dense[: len(dense) // 2])
    got, wanted = (Sensed(write(m)).sweeps[-1] for m in (changed(short, [CLOUD], with_body), short))
    assert got.frame == "odom"
    np.testing.assert_allclose(got.origin_m, wanted.origin_m, atol=0.02)
    assert KDTree(wanted.rays_m).query(got.rays_m)[0].max() < 0.5


# Time

CLOCKS = {
    "camera.time_offset_s": [IMAGE, INFO],
    "lidar.time_offset_s": [CLOUD],
    "motion.imu_time_offset_s": [IMU],
    "motion.time_offset_s": ["/tf"],
}


@pytest.mark.parametrize("seconds", [5, -1.6e9])
@pytest.mark.parametrize("setting", CLOCKS)
def test_another_clock_is_measured_and_can_be_corrected(drive, write, clean, setting, seconds):
    path = write(shifted(drive, CLOCKS[setting], seconds))
    with pytest.raises(PerceptionError, match=f"{CLOCKS[setting][0]} are .* {setting}") as error:
        Sensed(path)
    live = Sensed(path, check_clocks=False)
    for cause in (str(error.value), live.problems.causes["clock gap"]):
        named, _, offset_s = cause.partition(" or set ")[2].partition(" to about ")
        assert (named, float(offset_s)) == (setting, pytest.approx(-seconds, abs=0.2))
    assert "imu" in setting or not any(frame.lidar for frame in live.frames)
    assert_same(Sensed(path, {setting: -seconds}), clean)


def test_odometry_on_another_clock_can_be_corrected(drive, write, clean):
    path = write(shifted(as_odometry(drive), ["/odom"], 37))
    with pytest.raises(PerceptionError, match=r"/odom are (37\.0|36\.9).* ahead"):
        Sensed(path)
    assert_same(Sensed(path, {"motion.time_offset_s": -37}), clean)


def test_stamps_that_lead_the_recorder_are_no_delay(drive, write):
    with pytest.raises(PerceptionError, match=r"lidar.time_offset_s to about -0\.[45]"):
        Sensed(write(shifted(drive, [CLOUD], 0.5)))


@pytest.mark.parametrize("topic", [IMAGE, CLOUD])
def test_stamps_of_zero_are_named_and_never_paired(drive, write, topic):
    path = write(changed(drive, [topic], lambda m, _: restamped(m, lambda _: 0)))
    with pytest.raises(PerceptionError, match=f"{topic} are all 0"):
        Sensed(path)
    live = Sensed(path, check_clocks=False)
    assert "stamps of zero" in live.problems.counts
    assert not any(frame.lidar for frame in live.frames)


def test_simulated_time_may_start_at_zero(drive, write, clean):
    start_ns = clean.sweeps[0].stamp_ns
    begun = [item for item in drive if item[0] == "/tf_static" or item[1] > start_ns + 4e6]
    topics = [IMAGE, INFO, CLOUD, IMU, "/tf"]
    sensed = Sensed(
        write(changed(begun, topics, lambda m, _: restamped(m, lambda t: t - start_ns)))
    )
    assert len(sensed.sweeps) == FRAMES
    assert_same(sensed, clean, slice(1, None))


def test_a_slow_camera_alone_loses_no_image(drive, write):
    images = [item for item in drive if item[0] == IMAGE]
    sensed = Sensed(write([*images[::13], *(item for item in drive if item[0] == INFO)]))
    assert (len(sensed.frames), sensed.problems.counts) == (2, {})


@pytest.mark.parametrize("topic", [IMAGE, CLOUD, "/tf"])
def test_a_topic_that_was_recorded_late_is_paired_by_its_stamps(drive, write, clean, topic):
    late = [(p, t + 3 * SECOND_NS * (p == topic), m) for p, t, m in drive]
    assert_same(Sensed(write(late)), clean)


def test_sweeps_that_a_converter_recorded_at_their_stamps_wait_for_their_poses(drive, write, clean):
    early = [(p, stamp_ns(m.header) if p == CLOUD else t, m) for p, t, m in drive]
    assert_same(Sensed(write(early)), clean)


@pytest.mark.parametrize("seconds", [1e8, 0.6, -0.6, -1.6e9])
@pytest.mark.parametrize("topic", [IMAGE, CLOUD, "/tf"])
def test_one_wild_stamp_costs_one_message(drive, write, clean, topic, seconds):
    wild = 70 if topic == "/tf" else 5
    sensed = Sensed(write(shifted(drive, [topic], seconds, lambda n: n == wild)))
    assert sensed.problems.counts["wild stamp"] == 1
    assert len(sensed.sweeps) == FRAMES - (topic == CLOUD)
    assert len(sensed.frames) == FRAMES - (topic == IMAGE)
    assert len({sweep.epoch for sweep in sensed.sweeps}) == 1
    assert_same(sensed, clean, slice(-6, None))


@pytest.mark.parametrize("seconds", [1e8, 30, -0.6, -30])
@pytest.mark.parametrize("poses", [list, as_odometry], ids=["tf", "odometry"])
def test_work_goes_on_after_all_time_jumps(drive, write, clean, poses, seconds):
    jump_ns, by_ns = clean.sweeps[6].stamp_ns, round(seconds * SECOND_NS)
    topics = [IMAGE, INFO, CLOUD, IMU, "/tf"]
    jumped = changed(drive, topics, lambda m, _: restamped(m, lambda t: t + by_ns * (t > jump_ns)))
    sensed = Sensed(write(poses(jumped)), check_clocks=False)
    assert_same(sensed, clean, slice(-4, None))
    assert len({sweep.epoch for sweep in sensed.sweeps[-4:]}) == 1
    assert "clock gap" not in sensed.problems.counts
    assert ("maps reset" in sensed.problems.counts) == (seconds != 30)


@pytest.mark.parametrize("seconds", [100, -100])
@pytest.mark.parametrize("topic", [IMAGE, CLOUD])
def test_a_sensor_that_leaves_the_clock_and_returns_harms_nothing(
    drive, write, clean, topic, seconds
):
    sensed = Sensed(write(shifted(drive, [topic], seconds, lambda n: 4 <= n < 9)))
    assert "clock gap" in sensed.problems.counts
    assert len({sweep.epoch for sweep in sensed.sweeps}) == 1
    assert_same(sensed, clean, slice(-3, None))


def test_a_clock_that_slips_part_of_the_way_fails_a_run(drive, write, tmp_path):
    with pytest.raises(PerceptionError, match=r"camera.time_offset_s to about -(20\.0|19\.9)"):
        run(write(shifted(drive, [IMAGE], 20, lambda n: n > 3)), tmp_path)


# The whole of `run`


def test_run_follows_the_bags_path_and_publishes_the_optical_frame(drive, write, tree, tmp_path):
    start_ns = drive[len(drive) // 4][1]
    base_from_body = tree.lookup("base_link", "camera_optical", 0) @ invert(BODY_FROM_OPTICAL)
    messages = changed(drive[: len(drive) // 2], [IMAGE], lambda m, _: in_frame(m, "camera_link"))
    head, odom_from_base = (
        standard.header(start_ns, "map"),
        tree.lookup("odom", "base_link", start_ns),
    )
    poses = [
        make("geometry_msgs/PoseStamped", head, standard.odometry(link, np.zeros(6)).pose.pose)
        for x in range(20)
        for link in [Transform(0, "", "", odom_from_base @ pose(np.eye(3), (x, 0, 0)))]
    ]
    messages = mounted(messages, "base_link", "camera_link", base_from_body)
    messages = mounted(messages, "map", "odom", np.eye(4))
    said = run(
        write([*messages, ("/plan", start_ns, make("nav_msgs/Path", head, poses))]), tmp_path
    )
    follows = {t > start_ns: m.follows_path for p, t, m in said if p.endswith("speed_advice")}
    assert follows == {False: False, True: True}
    last = {topic: message for topic, _, message in said}
    optical = last["/depth_perception/depth/image_rect"].header.frame_id
    assert optical == "camera_optical_frame"
    assert optical in {link.child_frame_id for link in last["/tf_static"].transforms}
