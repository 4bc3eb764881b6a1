"""What every kind of bag file offers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Protocol

# Topic, recorded time in ns, and bytes.
Stored = tuple[str, int, bytes]


@dataclass
class Stream:
    type: str  # As ROS 2 names it
    definition: str  # In .msg syntax; empty if the file has none
    ros1: bool = False
    count: int = 0


class Part(Protocol):
    streams: dict[str, Stream]  # By topic
    start_ns: int
    end_ns: int
    cut_off: bool  # Its recorder never finished it

    def messages(self, topics: Collection[str], from_ns: int = 0) -> Iterator[Stored]:
        """In recorded order, from that time or earlier. Where the file is damaged, this raises."""


def ros2_type(name: str) -> str:
    return name if "/msg/" in name else name.replace("/", "/msg/", 1)


def survey(streams: dict[str, Stream], stored: Iterator[Stored]) -> tuple[int, int]:
    """Count the messages that come before any damage; give the times of the first and the last."""
    start_ns, end_ns = 2**63, 0
    try:
        for topic, time_ns, _ in stored:
            streams[topic].count += 1
            start_ns, end_ns = min(start_ns, time_ns), max(end_ns, time_ns)
    except Exception:  # Damage surfaces as whatever the decompressor or parser raises.
        if start_ns == 2**63:
            raise
    return start_ns, end_ns
