"""What rigs really send gives the same over DDS as from a bag, where test/recordings judges it."""

from dataclasses import replace
from itertools import count
from time import monotonic

import cv2
import numpy as np
import pytest
from recordings import rigs
from recordings.rigs import CLOUD, IMAGE, IMU, INFO
from sensors.test_images import FORMS

from depth_perception.errors import BadMessageError
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, invert, pose
from depth_perception.messages import standard
from depth_perception.ros.ports import Ports, qos
from depth_perception.ros.sensor_inputs import SensorInputs
from depth_perception.sensors.clouds import decode_sweep, point_records
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import decode_transforms
from depth_perception.sensors.problems import Problems

ALL = [IMAGE, INFO, CLOUD, IMU, "/tf"]


class Live(rigs.Sensed):
    """Each message is published, and has been received before the next goes out."""

    def __init__(self, graph, path, settings):
        self._graph = graph
        super().__init__(path, settings | {"evaluation.lock_step": True}, check_clocks=False)

    def read(self, bag, config, problems):
        node, ports, samples = self._graph.probe, Ports(self._graph.probe), []
        for source in bag.inputs.values():
            ports.advertise(source.topic, source.type, qos(9, latched=source.role == "tf_static"))
        parts = (bag.pinned(config), problems, samples.append, monotonic())
        inputs = SensorInputs(node, ports, *parts)
        self._graph.wait(lambda: inputs.discover() or all(ports.readers().values()))
        for record in bag.records(Problems()):
            ports.send(record.input.topic, bag.as_cdr(record))
            self._graph.wait(lambda: ports.sent.items() <= ports.received.items(), timeout_s=30)
        return samples


def every_form_of_image(drive, _):
    head = next(message.header for topic, _, message in drive if topic == IMAGE)
    forms = [standard.image(head, pixels, encoding) for encoding, pixels in FORMS.items()]
    big_endian = standard.image(head, np.full((8, 10), 3200, ">u2"), "mono16")
    forms.append(replace(big_endian, is_bigendian=1))
    rows = [np.pad(form.data.reshape(8, -1), ((0, 0), (0, 3))) for form in forms]
    forms += [replace(f, step=r.shape[1], data=r.ravel()) for f, r in zip(forms, rows, strict=True)]
    forms.insert(1, replace(forms[0], data=forms[0].data[:100]))
    images = [("/camera/image_raw", drive[0][1] + n, form) for n, form in enumerate(forms)]
    return images + rigs.without(drive, IMAGE, CLOUD, IMU, "/tf"), {}, "100 bytes"


def a_png_called_jpeg_and_half_a_calibration(drive, _):
    def png(image, _):
        return replace(image, data=cv2.imencode(".png", cv2.imdecode(image.data, 1))[1].ravel())

    def only_k(info, _):
        return replace(info, p=np.zeros(12), r=np.zeros(9), d=np.array([-0.1, 0, 0, 0, 0]))

    return rigs.changed(rigs.changed(drive, [IMAGE], png), [INFO], only_k), {}, ""


def every_form_of_cloud(drive, _):
    def form(cloud, number):
        sweep, head = decode_sweep(cloud), cloud.header
        points_m, time_s = sweep.points_m[:4000].copy(), sweep.time_s[:4000].astype(float)
        points_m[0], points_m[1] = 0, np.nan
        times = [
            {"t": ((time_s - time_s.min()) * 1e9).astype("u4")},
            {"timestamp": sweep.stamp_ns / 1e9 + time_s},
            {"timestamp": sweep.stamp_ns + time_s * 1e9},
            {},
        ][number % 4]
        flat = standard.point_cloud(head, standard.point_records(points_m, **times))
        if number == 4:
            return standard.point_cloud(head, point_records(flat)[:0])
        rows = np.pad(flat.data.reshape(4, -1), ((0, 0), (0, 3)))
        return replace(flat, height=4, width=1000, row_step=rows.shape[1], data=rows.ravel())

    return rigs.changed(drive, [CLOUD], form), {}, ""


def two_lidars_and_an_odometry_topic(drive, tree):
    both = rigs.with_rear_lidar(drive, tree, np.s_[::4], np.s_[1::4])
    return rigs.as_odometry(both), rigs.BOTH, ""


def a_body_frame_a_far_float64_cloud_and_an_imu_in_g(drive, tree):
    away = pose(np.eye(3), (500_000, 5_000_000, -100))

    def far(cloud, _):
        odom_from_lidar = tree.lookup("odom", "lidar", stamp_ns(cloud.header))
        return rigs.moved(cloud, "/map", away @ odom_from_lidar, np.s_[::4], "f8")

    def in_g(imu, _):
        force = imu.linear_acceleration
        scaled = {axis: getattr(force, axis) / 9.81 for axis in "xyz"}
        return replace(imu, linear_acceleration=replace(force, **scaled))

    drive = rigs.changed(rigs.changed(drive, [CLOUD], far), [IMU], in_g)
    drive = rigs.changed(drive, [IMAGE, INFO], lambda m, _: rigs.in_frame(m, "/camera_link"))
    base_from_body = tree.lookup("base_link", "camera_optical", 0) @ invert(BODY_FROM_OPTICAL)
    drive = rigs.mounted(drive, "base_link", "camera_link", base_from_body)
    return rigs.mounted(drive, "map", "odom", away), {}, "has x forward"


def poses_with_z_down(drive, _):
    def down(message, _):
        (link,) = decode_transforms(message, static=False)
        ned_from_base = pose(np.diag([1, -1, -1]), (0, 0, 0)) @ link.parent_from_child
        return standard.transforms([replace(link, parent_from_child=ned_from_base)])

    return rigs.changed(drive, ["/tf"], down), {}, "NED"


def another_clock(drive, _):
    return rigs.shifted(drive, [CLOUD], 5), {}, "lidar.time_offset_s"


def another_clock_corrected(drive, _):
    return rigs.shifted(drive, [CLOUD], 5), {"lidar.time_offset_s": -5}, ""


def stamps_of_zero(drive, _):
    return rigs.changed(drive, [IMAGE], lambda m, _: rigs.restamped(m, lambda _: 0)), {}, "stamps"


def a_looping_bag(drive, _):
    later = count(drive[-1][1] + 1)
    return drive + [(p, next(later), m) for p, _, m in drive if p in ALL], {}, "jumped back"


def pixels_or_fault(picture):
    try:
        return picture.rgb()
    except BadMessageError as error:
        return str(error)


@pytest.fixture(scope="module")
def drive(mine_bag):
    messages = rigs.messages_of(mine_bag)
    return messages[: len(messages) * 2 // 3]


@pytest.mark.parametrize(
    "rig",
    [
        every_form_of_image,
        a_png_called_jpeg_and_half_a_calibration,
        every_form_of_cloud,
        two_lidars_and_an_odometry_topic,
        a_body_frame_a_far_float64_cloud_and_an_imu_in_g,
        poses_with_z_down,
        another_clock,
        another_clock_corrected,
        stamps_of_zero,
        a_looping_bag,
    ],
)
def test_live_is_as_recorded(graph, drive, tmp_path, rig):
    messages, settings, named = rig(drive, rigs.tree_of(drive))
    (tmp_path / "bag").mkdir()
    path = rigs.write_bag(messages, tmp_path / "bag")
    live, recorded = Live(graph, path, settings), rigs.Sensed(path, settings, check_clocks=False)
    assert live.problems.counts == recorded.problems.counts
    assert live.problems.notices == recorded.problems.notices
    pictures = [
        [pixels_or_fault(sample) for sample in each.samples if isinstance(sample, Picture)]
        for each in (live, recorded)
    ]
    said = [*live.problems.causes.values(), *live.problems.notices.values()]
    assert named in " ".join(said + [each for each in pictures[0] if isinstance(each, str)])
    assert len(pictures[0]) >= 7
    np.testing.assert_equal(*pictures)
    for got, wanted in zip(live.sweeps, recorded.sweeps, strict=True):
        np.testing.assert_equal((got.origin_m, got.rays_m), (wanted.origin_m, wanted.rays_m))
    for got, wanted in zip(live.frames, recorded.frames, strict=True):
        np.testing.assert_equal(got.odom_from_camera, wanted.odom_from_camera)
        np.testing.assert_equal(vars(got.lens), vars(wanted.lens))
