import numpy as np
import pytest
from mcap.writer import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from depth_perception.config import Config
from depth_perception.errors import BadMessageError
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.clouds import Echo
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.topics import decode

POINT = (
    "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
)
CLOUD = """std_msgs/Header header
uint64 timebase
uint32 point_num
uint8 lidar_id
uint8[3] rsvd
CustomPoint[] points"""


def custom_message(frame, little_endian=True):
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in (("CustomPoint", POINT), ("CustomMsg", CLOUD)):
        store.register(get_types_from_msg(text, f"livox_ros_driver2/msg/{name}"))

    def make(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    points = [
        make("livox_ros_driver2/CustomPoint", n * 10**7, n, 2.0 * n, -n, 80, 4 * (n == 3), n)
        for n in range(5)
    ]
    header = make("std_msgs/Header", make("builtin_interfaces/Time", 7, 9), frame)
    cloud = make("livox_ros_driver2/CustomMsg", header, 7, 5, 1, np.zeros(3, np.uint8), points)
    return bytes(store.serialize_cdr(cloud, cloud.__msgtype__, little_endian=little_endian))


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("frame", ["", "abc", "livox", "livox_frame", "livox_frames"])
def test_a_custom_message_is_a_sweep_without_rings(frame, little_endian):
    (sweep,) = decode("lidar", custom_message(frame, little_endian), {}, Config())
    assert (sweep.stamp_ns, sweep.frame, sweep.ring) == (7_000_000_009, frame, None)
    assert sweep.points_m.tolist() == [[n, 2 * n, -n] for n in range(1, 5)]
    np.testing.assert_allclose(sweep.time_s, [0.01, 0.02, 0.03, 0.04])
    assert (sweep.echo == Echo.TAGGED).tolist() == [False, False, True, False]


@pytest.mark.parametrize("package", ["livox_ros_driver2", "livox_ros_driver"])
def test_a_bag_of_either_driver_needs_no_type_definitions(tmp_path, package):
    writer = Writer(str(tmp_path / "livox.mcap"))
    writer.start()
    schema = writer.register_schema(f"{package}/msg/CustomMsg", "", b"")
    writer.add_message(
        writer.register_channel("/livox/lidar", "cdr", schema), 7, custom_message("a"), 7
    )
    writer.finish()
    with Bag(tmp_path, Config()) as bag:
        (record,) = bag.records(Problems())
    assert record.samples[0].points_m[0].tolist() == [1, 2, -1]


@pytest.mark.parametrize("size", [10, 100])
def test_a_short_message_is_refused(size):
    with pytest.raises(BadMessageError, match="bytes"):
        decode("lidar", custom_message("livox")[:size], {}, Config())
