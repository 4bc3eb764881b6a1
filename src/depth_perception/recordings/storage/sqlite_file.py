"""rosbag2's SQLite storage."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from depth_perception.recordings.storage.part import Stored, Stream, survey


class SqliteFile:
    def __init__(self, path: Path, *, scratch_copy: bool = False) -> None:
        """Only a `scratch_copy` is read with its write-ahead log, since that writes to it."""
        self._uri = path.resolve().as_uri() + ("" if scratch_copy else "?immutable=1")
        with closing(self._connect()) as database:
            definitions = {}
            if database.execute("PRAGMA table_info(message_definitions)").fetchone():
                query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
            topics = database.execute("SELECT id, name, type FROM topics").fetchall()
            self._topics: dict[int, str] = {key: name for key, name, _ in topics}
            self.streams = {
                name: Stream(kind, definitions.get(kind, "")) for _, name, kind in topics
            }
            # The index of times is spread all over the file, so that a cut takes part of it.
            self._order = "timestamp"
            query = "SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages"
            try:
                totals = database.execute(f"{query} GROUP BY topic_id").fetchall()
            except sqlite3.DatabaseError:
                self.cut_off, self._order = True, "id"
                self.start_ns, self.end_ns = survey(self.streams, self.messages(self.streams))
                return
        self.cut_off = False
        self.start_ns = min((start_ns for *_, start_ns, _ in totals), default=0)
        self.end_ns = max((end_ns for *_, end_ns in totals), default=0)
        for key, count, *_ in totals:
            self.streams[self._topics[key]].count += count

    def messages(self, topics: Collection[str], from_ns: int = 0) -> Iterator[Stored]:
        keys = ",".join(str(key) for key, name in self._topics.items() if name in topics)
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({keys})"
        query += f" AND timestamp >= {from_ns}" if from_ns and not self.cut_off else ""
        with closing(self._connect()) as database:
            for key, time_ns, data in database.execute(f"{query} ORDER BY {self._order}"):
                yield self._topics[key], time_ns, data

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._uri, uri=True)
        database.execute("PRAGMA writable_schema = ON")  # Opens a file that lacks its last pages.
        return database
