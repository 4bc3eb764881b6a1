import shutil
import sqlite3

import numpy as np
import pytest
import zstandard
from mcap.writer import Writer as McapWriter
from rosbags.convert.converter import convert
from rosbags.highlevel import AnyReader

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.messages import standard
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.storage.folder import Storage, bags_below
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.problems import Problems


def read(path):
    """What the bag says, as far as the order and the bytes of its messages go."""
    problems = Problems()
    with Bag(path, Config()) as bag:
        said = [
            (r.input.topic, r.time_ns, bag.as_cdr(r)) for r in bag.records(problems) if r.samples
        ]
    return said, problems.causes


def converted(bag, target, storage="sqlite3", compress=None, mode="file"):
    convert([bag], target, storage, 8, compress, mode, None, None, (), (), (), ())
    return target


def rewritten(bag, folder, file_of, **options):
    """As MCAP files with no metadata.yaml. `file_of(topic, number)` places a message."""
    folder.mkdir()
    writers, channels = {}, {}
    with AnyReader([bag]) as reader:
        for number, (topic, time_ns, data) in enumerate(reader.messages()):
            name = file_of(topic.topic, number)
            if name not in writers:
                writers[name] = McapWriter(str(folder / f"{name}.mcap"), **options)
                writers[name].start()
            writer, encoding = writers[name], "cdr" if reader.is2 else "ros1"
            if (name, topic.id) not in channels:
                kind = topic.msgtype if reader.is2 else topic.msgtype.replace("/msg", "")
                syntax = "ros2msg" if reader.is2 else "ros1msg"
                schema = writer.register_schema(kind, syntax, topic.msgdef.data.encode())
                channels[name, topic.id] = writer.register_channel(topic.topic, encoding, schema)
            writer.add_message(channels[name, topic.id], time_ns, bytes(data), time_ns)
    for writer in writers.values():
        writer.finish()
    return folder


def as_from_humble(bag, target):
    """No type definitions, and another topic of a type that nobody knows."""
    with sqlite3.connect(next(converted(bag, target).glob("*.db3"))) as database:
        database.execute("DROP TABLE message_definitions")
        database.execute("INSERT INTO topics VALUES (99, '/engine', 'acme/msg/Rpm', 'cdr', '', '')")
        database.execute(
            "INSERT INTO messages VALUES (NULL, 99, (SELECT max(timestamp) FROM messages), x'00')"
        )
    return target


def zstd_by_file(bag, target):
    target.mkdir()
    (target / "a.mcap.zstd").write_bytes(zstandard.compress((bag / "bag.mcap").read_bytes()))
    return target


FORMS = {
    "one file": lambda bag, _: bag / "bag.mcap",
    "metadata.yaml": lambda bag, _: bag / "metadata.yaml",
    "db3": converted,
    "humble": as_from_humble,
    "zstd by file": zstd_by_file,
    "zstd by message": lambda bag, to: converted(bag, to, compress="zstd", mode="message"),
    "ros1": lambda bag, to: converted(bag, to.with_suffix(".bag"), compress="lz4"),
    "ros1 in mcap": lambda bag, to: rewritten(
        converted(bag, to.with_suffix(".bag")), to, lambda *_: 0
    ),
    "split in twelve": lambda bag, to: rewritten(bag, to, lambda _, number: f"part_{number // 26}"),
    "no chunks": lambda bag, to: rewritten(bag, to, lambda *_: 0, use_chunking=False),
    "a file for the LiDAR": lambda bag, to: rewritten(bag, to, lambda topic, _: "lidar" in topic),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_bag_says_the_same_and_is_left_alone(mine_bag, tmp_path, form):
    path = FORMS[form](mine_bag, tmp_path / form)
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    (said, problems), (expected, _) = read(path), read(mine_bag)
    assert sorted(said) == sorted(expected)
    assert [time_ns for _, time_ns, _ in said] == [time_ns for _, time_ns, _ in expected]
    assert not problems
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("form", ["one file", "humble", "ros1"])
def test_what_survives_a_power_loss_is_read_and_marked_partial(mine_bag, tmp_path, form):
    whole = FORMS[form](mine_bag, tmp_path / "whole")
    whole = whole if whole.is_file() else next(whole.glob("*.db3"))
    cut = tmp_path / f"cut{whole.suffix}"
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    (said, problems), (expected, _) = read(cut), read(mine_bag)
    assert set(said) < set(expected)
    assert len(said) > len(expected) / 3
    assert problems == {"partial recording": f"{cut.name} was cut off"}


def test_static_transforms_come_first_wherever_they_were_recorded(mine_bag, tmp_path):
    with sqlite3.connect(next(converted(mine_bag, tmp_path / "late").glob("*.db3"))) as database:
        static = "(SELECT id FROM topics WHERE name = '/tf_static')"
        database.execute(f"UPDATE messages SET timestamp = 2e18 WHERE topic_id = {static}")
    assert read(tmp_path / "late")[0][0][0] == "/tf_static"


@pytest.mark.parametrize("form", ["one file", "db3", "ros1", "no chunks"])
def test_reading_can_start_part_of_the_way(mine_bag, tmp_path, form):
    storage = Storage(FORMS[form](mine_bag, tmp_path / "bag"))
    whole = list(storage.messages(storage.types))
    middle_ns = (storage.start_ns + storage.end_ns) // 2
    assert (storage.start_ns, storage.end_ns) == (whole[0][1], whole[-1][1])
    assert list(storage.messages(storage.types, middle_ns)) == [
        s for s in whole if s[1] >= middle_ns
    ]


def test_a_write_ahead_log_is_read(mine_bag, tmp_path):
    live = converted(mine_bag, tmp_path / "live")
    recorder = sqlite3.connect(next(live.glob("*.db3")), isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("UPDATE topics SET name = '/late/imu' WHERE name = '/imu/data'")
    shutil.copytree(live, tmp_path / "lost")
    recorder.close()
    assert "/late/imu" in {topic for topic, *_ in read(tmp_path / "lost")[0]}


def test_a_part_that_the_metadata_lists_is_missed(mine_bag, tmp_path):
    shutil.copy(mine_bag / "bag.mcap", tmp_path)
    listing = "rosbag2_bagfile_information: {relative_file_paths: [bag.mcap, bag_1.mcap]}"
    (tmp_path / "metadata.yaml").write_text(listing)
    assert read(tmp_path)[1] == {"partial recording": "bag_1.mcap is missing"}


def test_a_named_topic_that_the_bag_lacks_lists_what_it_has(mine_bag):
    config = Config().updated({"topics.lidar": "/ouster/points"})
    with pytest.raises(
        PerceptionError, match="no lidar topic /ouster/points; it has /lidar/points"
    ):
        Bag(mine_bag, config).__enter__()


@pytest.mark.parametrize(
    "name",
    [
        "pointcloudset/test.mcap",
        "embag/test_large.bag",
        "plotjuggler/rosbag2_test",
        "rosbag2/mcap/talker",
        "rosbag2/sqlite3/talker",
        "rosbag2/sqlite3/wbag",
    ],
)
def test_other_peoples_bags_open_whole(data, name):
    storage = Storage(data / "foreign_bags" / name)
    stored = list(storage.messages(storage.types))
    assert len(stored) == storage.counts.total() > 0
    assert not storage.damage
    for topic, _, message in stored:
        if storage.types[topic].startswith("sensor_msgs"):
            assert storage.deserialize(topic, message).header


def test_loose_files_are_one_recording_only_if_they_fit_together(mine_bag, tmp_path):
    def write(name, start_s):
        scratch, path = tmp_path / f".{name.replace('/', '-')}", tmp_path / name
        for folder in (scratch, path.parent):
            folder.mkdir(exist_ok=True)
        with BagWriter(scratch) as bag:
            for stamp_ns in (start_s * 10**9, (start_s + 1) * 10**9):
                head, grey = standard.header(stamp_ns, "camera"), np.zeros((2, 2), np.uint8)
                bag.write("/image", standard.image(head, grey, "mono8"), stamp_ns)
        next(scratch.glob("*.mcap")).rename(path)

    starts_s = {"apart/a": 0, "apart/b": 60, "twice/a_0": 0, "twice/a_1": 0}
    starts_s |= {"joined/a": 0, "joined/b": 2, "lost/a_0": 0, "lost/a_2": 60}
    for name, start_s in starts_s.items():
        write(f"{name}.mcap", start_s)
    (tmp_path / "whole").symlink_to(mine_bag)
    found = " ".join(str(bag.relative_to(tmp_path)) for bag in bags_below(tmp_path))
    assert found == "apart/a.mcap apart/b.mcap joined lost twice/a_0.mcap twice/a_1.mcap whole"
    with pytest.raises(PerceptionError, match=r"separate recordings, such as a\.mcap and b\.mcap"):
        read(tmp_path / "apart")


def test_a_copy_beside_a_bags_own_file_and_a_folder_of_bags_are_named(mine_bag, tmp_path):
    bag = shutil.copytree(mine_bag, tmp_path / "day")
    with (
        pytest.raises(PerceptionError, match=r"holds some, such as .*day; name one"),
        Bag(tmp_path, Config()),
    ):
        pass
    shutil.copy(next(bag.glob("*.mcap")), bag / "recovered.mcap")
    with (
        pytest.raises(PerceptionError, match=r"separate recordings, .*recovered\.mcap"),
        Bag(bag, Config()),
    ):
        pass
