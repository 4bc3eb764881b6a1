"""Writing a rosbag2 folder."""

from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from depth_perception.messages.typestore import serialize, typestore

FORMAT = 1  # Of the topics and what they mean. The bag holds the messages' definitions.
_MOST_WAITING = 20  # Messages: about one frame of `run`.
_FOREVER = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_FOREVER,
    lifespan=_FOREVER,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_FOREVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """A context that makes the existing `folder` an MCAP bag.

    A thread compresses and writes, so a failure to write is raised a few messages later.
    `ros2 bag play` offers /tf_static and the `latched` topics to late subscribers too.
    """

    def __init__(self, folder: Path, latched: Collection[str] = ()) -> None:
        self._folder = folder
        self._latched = {"/tf_static", *latched}
        self._connections: dict[str, interfaces.Connection] = {}
        # rosbags insists on making its own folder. Version 8 is the newest that Humble reads.
        self._writer = Writer(folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.set_custom_data("depth_perception.format", str(FORMAT))
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._thread.shutdown()
        self._writer.__exit__(*exception)
        if exception[0] is None:
            self._wait(0)
            for path in self._writer.path.iterdir():
                path.rename(self._folder / path.name)
            self._writer.path.rmdir()

    def write(self, topic: str, message: Any, time_ns: int) -> None:
        record = topic, message.__msgtype__, time_ns, serialize(message)
        self._waiting.append(self._thread.submit(self._store, *record))
        self._wait(_MOST_WAITING)

    def _wait(self, left: int) -> None:
        while len(self._waiting) > left:
            self._waiting.popleft().result()

    def _store(self, topic: str, kind: str, time_ns: int, cdr: bytes) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                kind,
                typestore=typestore(),
                offered_qos_profiles=[_LATCHED] if topic in self._latched else [],
            )
        self._writer.write(self._connections[topic], time_ns, cdr)
