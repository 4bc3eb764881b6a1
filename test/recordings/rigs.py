"""A drive as (topic, recorded time, message), and what rigs do to one."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial import KDTree

from depth_perception.config import Config
from depth_perception.geometry.poses import invert, pose, transform
from depth_perception.geometry.transforms import SECOND_NS, Transform, TransformBuffer
from depth_perception.mapping.evidence import Evidence
from depth_perception.messages import standard
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.clouds import point_records
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.motion import decode_transforms

IMAGE, INFO = "/camera/image_raw/compressed", "/camera/camera_info"
CLOUD, IMU = "/lidar/points", "/imu/data"
SMALL = {"model.name": "none", "elevation.size_m": 32, "occupancy.size_m": 32}
SMALL |= {"elevation.ahead_m": 8, "occupancy.ahead_m": 8, "occupancy.voxel_m": 0.4}
BASE_FROM_REAR = pose(np.diag([-1, -1, 1]), (-1.5, 0.3, 2.0))
BOTH = {"topics.lidar": [CLOUD, "/rear/points"]}


def messages_of(path):
    with AnyReader([path]) as reader:
        return [(c.topic, t, reader.deserialize(d, c.msgtype)) for c, t, d in reader.messages()]


def tree_of(messages):
    buffer = TransformBuffer()
    for topic, _, message in messages:
        if topic.startswith("/tf"):
            for link in decode_transforms(message, static=topic == "/tf_static"):
                buffer.add(link)
    return buffer


def write_bag(messages, folder):
    with BagWriter(folder) as writer:
        for topic, time_ns, message in sorted(messages, key=lambda item: item[1]):
            writer.write(topic, message, time_ns)
    return folder


class Sensed:
    """Without `check_clocks` the messages come as they would live."""

    def __init__(self, path, settings=None, check_clocks=True):
        config = Config().updated(SMALL | (settings or {}))
        pipeline = Pipeline(config)
        with Bag(path, config, check_clocks=check_clocks) as bag:
            self.samples = self.read(bag, config, pipeline.problems)
        items = [item for sample in [*self.samples, None] for item in pipeline.sense(sample)]
        self.problems = pipeline.problems
        self.sweeps, self.frames, self.links = (
            [item for item in items if isinstance(item, kind)]
            for kind in (Evidence, Frame, Transform)
        )

    def read(self, bag, config, problems):
        return [sample for record in bag.records(problems) for sample in record.samples]


def assert_same(sensed, clean, frames=slice(None)):
    assert len(sensed.sweeps[frames]) == len(sensed.frames[frames]) == len(clean.frames[frames])
    for got, wanted in zip(sensed.sweeps[frames], clean.sweeps[frames], strict=True):
        np.testing.assert_allclose(got.origin_m, wanted.origin_m, atol=2e-3)
        assert KDTree(wanted.rays_m).query(got.rays_m[::9])[0].max() < 0.01
        assert len(got.rays_m) == pytest.approx(len(wanted.rays_m), abs=3)
    for got, wanted in zip(sensed.frames[frames], clean.frames[frames], strict=True):
        np.testing.assert_allclose(got.odom_from_camera, wanted.odom_from_camera, atol=2e-3)
        assert got.lidar.origin_m == pytest.approx(wanted.lidar.origin_m, abs=2e-3)


def changed(messages, topics, change):
    """`change(message, number)` gives what takes its place."""
    numbers = {topic: count() for topic in topics}
    return [(p, t, change(m, next(numbers[p])) if p in topics else m) for p, t, m in messages]


def restamped(message, stamp):
    if hasattr(message, "transforms"):
        return replace(message, transforms=[restamped(each, stamp) for each in message.transforms])
    head = message.header
    return replace(message, header=standard.header(stamp(stamp_ns(head)), head.frame_id))


def shifted(messages, topics, seconds, when=lambda number: True):
    by_ns = round(seconds * SECOND_NS)
    return changed(messages, topics, lambda m, n: restamped(m, lambda t: t + by_ns * when(n)))


def in_frame(message, frame):
    return replace(message, header=standard.header(stamp_ns(message.header), frame))


def moved(cloud, frame, frame_from_cloud, keep=slice(None), kind="f4"):
    records = point_records(cloud)[keep]
    others = [(name, records.dtype[name]) for name in records.dtype.names[3:]]
    records = records.astype([*((axis, kind) for axis in "xyz"), *others])
    points_m = np.column_stack([records[axis] for axis in "xyz"]).astype(float)
    records["x"], records["y"], records["z"] = transform(frame_from_cloud, points_m).T
    return standard.point_cloud(standard.header(stamp_ns(cloud.header), frame), records)


def mounted(messages, parent, child, parent_from_child):
    link = Transform(0, parent, child, parent_from_child, static=True)
    return [*messages, ("/tf_static", messages[0][1] + 1, standard.transforms([link]))]


def without(messages, *topics):
    return [item for item in messages if item[0] not in topics]


def as_odometry(messages):
    def odometry(message):
        return standard.odometry(*decode_transforms(message, static=False), np.zeros(6))

    return [("/odom", t, odometry(m)) if p == "/tf" else (p, t, m) for p, t, m in messages]


def with_rear_lidar(drive, tree, front_returns, rear_returns):
    rear_from_lidar = invert(BASE_FROM_REAR) @ tree.lookup("base_link", "lidar", 0)
    rear = [
        ("/rear/points", t + 10**6, moved(m, "rear_lidar", rear_from_lidar, rear_returns))
        for topic, t, m in drive
        if topic == CLOUD
    ]
    front = changed(drive, [CLOUD], lambda m, _: moved(m, "lidar", np.eye(4), front_returns))
    return mounted(front + rear, "base_link", "rear_lidar", BASE_FROM_REAR)
