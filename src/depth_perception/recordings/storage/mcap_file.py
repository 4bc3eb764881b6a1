"""MCAP, with ROS 2 or ROS 1 messages. Chunks are unpacked here, as the library sets no limit."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from heapq import heappop, heappush
from pathlib import Path
from typing import BinaryIO

from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, ChunkIndex, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from depth_perception.config.size_limits import MOST_UNPACKED_BYTES, check_unpacked
from depth_perception.recordings.storage.part import Stored, Stream, ros2_type, survey
from depth_perception.recordings.storage.unpacking import unpack


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.streams: dict[str, Stream] = {}
        self._schemas: dict[int, Schema] = {}
        self._topics: dict[int, str] = {}  # By channel
        self._chunks: list[ChunkIndex] = []
        with path.open("rb") as file:
            self.cut_off = not _has_footer(file)
            reader = SeekingReader(file, record_size_limit=MOST_UNPACKED_BYTES)
            summary = None if self.cut_off else reader.get_summary()
        if summary and summary.statistics and summary.channels:
            self._chunks = sorted(summary.chunk_indexes, key=lambda c: c.message_start_time)
            self.start_ns = summary.statistics.message_start_time
            self.end_ns = summary.statistics.message_end_time
            self._schemas = summary.schemas
            for key, channel in summary.channels.items():
                self._stream(channel).count += summary.statistics.channel_message_counts.get(key, 0)
        else:
            self.start_ns, self.end_ns = survey(self.streams, self.messages(self.streams))

    def messages(self, topics: Collection[str], from_ns: int = 0) -> Iterator[Stored]:
        with self._path.open("rb") as file:
            if self._chunks:
                yield from self._by_index(file, topics, from_ns)
            else:  # Without an index, sorting would hold the whole file in memory.
                yield from self._stored(_records(file), topics)

    def _by_index(self, file: BinaryIO, topics: Collection[str], from_ns: int) -> Iterator[Stored]:
        """Chunks may overlap in time."""
        waiting: list[tuple[int, int, int, Stored]] = []
        for index in self._chunks:
            held = {self._topics.get(channel) for channel in index.message_index_offsets}
            if index.message_end_time < from_ns or (held and held.isdisjoint(topics)):
                continue
            while waiting and waiting[0][0] < index.message_start_time:
                yield heappop(waiting)[-1]
            file.seek(index.chunk_start_offset)
            chunk = next(_records(file, skip_magic=True))
            for number, stored in enumerate(self._stored([chunk], topics)):
                heappush(waiting, (stored[1], index.chunk_start_offset, number, stored))
        while waiting:
            yield heappop(waiting)[-1]

    def _stored(self, records: Iterable[McapRecord], topics: Collection[str]) -> Iterator[Stored]:
        for record in records:
            if isinstance(record, Chunk):
                check_unpacked(record.uncompressed_size, "a chunk")
                plain = replace(
                    record, compression="", data=unpack(record.compression, record.data)
                )
                yield from self._stored(breakup_chunk(plain), topics)
            elif isinstance(record, Schema):
                self._schemas[record.id] = record
            elif isinstance(record, Channel):
                self._stream(record)
            elif isinstance(record, Message) and self._topics[record.channel_id] in topics:
                yield self._topics[record.channel_id], record.log_time, record.data

    def _stream(self, channel: Channel) -> Stream:
        self._topics[channel.id] = channel.topic
        if channel.topic not in self.streams:
            schema = self._schemas.get(channel.schema_id)
            is_msg = schema is not None and schema.encoding in ("ros1msg", "ros2msg")
            self.streams[channel.topic] = Stream(
                type=ros2_type(schema.name) if schema else "",
                definition=schema.data.decode(errors="replace") if schema and is_msg else "",
                ros1=channel.message_encoding == "ros1",
            )
        return self.streams[channel.topic]


def _records(file: BinaryIO, *, skip_magic: bool = False) -> Iterator[McapRecord]:
    reader = StreamReader(file, skip_magic, emit_chunks=True, record_size_limit=MOST_UNPACKED_BYTES)
    return iter(reader.records)


def _has_footer(file: BinaryIO) -> bool:
    size = len(MCAP0_MAGIC)
    if file.read(size) != MCAP0_MAGIC:
        raise ValueError("it does not start as an MCAP file does")
    file.seek(-size, 2)
    ending = file.read()
    file.seek(0)
    return bool(ending == MCAP0_MAGIC)
