"""Writing a rosbag2 folder."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from depth_perception.messages.typestore import serialize, typestore

FORMAT = 1  # Of the topics and what they mean. The bag holds the messages' definitions.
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

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._writer.__exit__(*exception)
        if exception[0] is None:
            for path in self._writer.path.iterdir():
                path.rename(self._folder / path.name)
            self._writer.path.rmdir()

    def write(self, topic: str, message: Any, time_ns: int) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                message.__msgtype__,
                typestore=typestore(),
                offered_qos_profiles=[_LATCHED] if topic in self._latched else [],
            )
        self._writer.write(self._connections[topic], time_ns, serialize(message))
