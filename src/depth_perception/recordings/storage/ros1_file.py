"""ROS 1 bags."""

import struct
from collections.abc import Collection, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import Reader, ReaderError
from rosbags.rosbag1.reader import decompressors

from depth_perception.config.size_limits import check_unpacked
from depth_perception.recordings.storage.part import Stored, Stream, ros2_type, survey
from depth_perception.recordings.storage.unpacking import unpack

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_LIMITED = {unlimited: partial(unpack, name) for name, unlimited in decompressors.items()}


class Ros1File:
    """rosbags reads it by its index. One that was cut off has none, and is walked instead."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.streams: dict[str, Stream] = {}
        try:
            with Reader(path) as reader:
                self.cut_off = False
                self.start_ns, self.end_ns = reader.start_time, reader.end_time - 1
                for item in reader.connections:
                    stream = Stream(item.msgtype, item.msgdef.data, ros1=True)
                    self.streams.setdefault(item.topic, stream).count += item.msgcount
        except ReaderError:
            self.cut_off = True
            self.start_ns, self.end_ns = survey(self.streams, self._walk())

    def messages(self, topics: Collection[str], from_ns: int = 0) -> Iterator[Stored]:
        if self.cut_off:
            yield from (stored for stored in self._walk() if stored[0] in topics)
            return
        with Reader(self._path) as reader:
            for place, chunk in reader.chunks.items():
                check_unpacked(chunk.datasize, "a chunk")
                reader.chunks[place] = chunk._replace(decompressor=_LIMITED[chunk.decompressor])
            wanted = [item for item in reader.connections if item.topic in topics]
            for item, time_ns, data in reader.messages(wanted, start=from_ns):
                yield item.topic, time_ns, data

    def _walk(self) -> Iterator[Stored]:
        topics = {}
        with self._path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError("it does not start as a ROS 1 bag does")
            for header, data in _records(file):
                if header[b"op"] == _CONNECTION:
                    topic = topics[header[b"conn"]] = header[b"topic"].decode()
                    fields = _fields(data)
                    kind, definition = fields[b"type"], fields[b"message_definition"]
                    stream = Stream(ros2_type(kind.decode()), definition.decode(), ros1=True)
                    self.streams.setdefault(topic, stream)
                elif header[b"op"] == _MESSAGE:
                    seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                    yield topics[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    blocks = _blocks(file)
    for header, data in zip(map(_fields, blocks), blocks, strict=False):
        if header[b"op"] == _CHUNK:
            yield from _records(BytesIO(unpack(header[b"compression"].decode(), data)))
        else:
            yield header, data


def _fields(data: bytes) -> dict[bytes, bytes]:
    return {name: value for name, _, value in (b.partition(b"=") for b in _blocks(BytesIO(data)))}


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    """Each comes after its length. They end at the first that is not whole."""
    while len(prefix := file.read(4)) == 4:
        size = int.from_bytes(prefix, "little")
        check_unpacked(size, "a record")
        if len(block := file.read(size)) < size:
            return
        yield block
