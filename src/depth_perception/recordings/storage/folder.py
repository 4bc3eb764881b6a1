"""All the files of one recording, as one source of messages."""

import heapq
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from glob import escape
from itertools import combinations
from operator import itemgetter
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from depth_perception.config import read_yaml
from depth_perception.config.size_limits import TooLargeError
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.files import scratch_folder
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.recordings.storage.mcap_file import McapFile
from depth_perception.recordings.storage.part import Part, Stored, Stream
from depth_perception.recordings.storage.ros1_file import Ros1File
from depth_perception.recordings.storage.sqlite_file import SqliteFile
from depth_perception.recordings.storage.unpacking import unpack, unpack_file
from depth_perception.sensors import livox
from depth_perception.sensors.topics import TYPES

_KINDS: dict[str, Callable[[Path], Part]] = {
    ".mcap": McapFile,
    ".db3": SqliteFile,
    ".bag": Ros1File,
}
_METADATA = "metadata.yaml"
_DEEPEST = 3
_LONGEST_BREAK_NS = 5 * SECOND_NS
# As recorders name the parts of a split. ROS 1 puts each part's own time before its number.
_NUMBERED = re.compile(r"(.*?)(?:\d{4}(?:-\d\d){5})?_(?:0|[1-9]\d*)\.[a-zA-Z].*")


class SeparateBagsError(PerceptionError):
    """A folder's files are not the parts of one recording."""


class Storage:
    """It goes by the files and not by metadata.yaml, which a power loss leaves out.

    `damage` names what is known to be missing; reading may add to it.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise PerceptionError(f"{path} does not exist")
        files = bag_files(path) if path.is_dir() else [path]
        if not files and (inner := next(bags_below(path), None)):
            raise PerceptionError(f"{path} is not a bag but holds some, such as {inner}; name one")
        if not files or not _kind(files[0]):
            raise PerceptionError(f"{path} is not a bag: no .mcap, .db3 or .bag file is there")
        self._scratch = ExitStack()
        self.damage: dict[str, str] = {}  # By file.
        parts = {file.name: part for file in files if (part := self._open(file))}
        if not parts:
            self.close()
            raise PerceptionError(f"{files[0]} {self.damage[files[0].name]}")
        listed = _listed_parts(path)
        vouched = all(any(name.startswith(each) for each in listed) for name in parts)
        if not vouched and (pair := _separate(parts)):
            self.close()
            raise SeparateBagsError(f"{path} holds separate recordings, {pair}; name one")
        self._parts = parts
        missing = [name for name in listed if not any(path.glob(f"{escape(name)}*"))]
        self.damage |= dict.fromkeys(missing, "is missing")
        self.counts: Counter[str] = Counter()
        self._streams: dict[str, Stream] = {}
        for part in self._parts.values():
            self.counts += {topic: stream.count for topic, stream in part.streams.items()}
            self._streams |= part.streams
        self.types = {topic: self._streams[topic].type for topic in self.counts}
        filled = [p for p in parts.values() if any(stream.count for stream in p.streams.values())]
        self.start_ns = min((part.start_ns for part in filled), default=0)
        self.end_ns = max((part.end_ns for part in filled), default=0)

    def close(self) -> None:
        self._scratch.close()

    def messages(self, topics: Collection[str], from_ns: int = 0) -> Iterator[Stored]:
        """By recorded time, whether the files follow one another or were recorded side by side."""
        names = [name for name, part in self._parts.items() if part.end_ns >= from_ns]
        merged = heapq.merge(*(self._read(n, topics, from_ns) for n in names), key=itemgetter(1))
        return (stored for stored in merged if stored[0] and stored[1] >= from_ns)

    def _read(self, name: str, topics: Collection[str], from_ns: int) -> Iterator[Stored]:
        part = self._parts[name]
        yield "", part.start_ns, b""  # Keeps the file closed until its time has come.
        try:
            if present := [topic for topic in topics if topic in part.streams]:
                yield from part.messages(present, from_ns)
        except TooLargeError as error:
            raise PerceptionError(f"{name}: {error}") from None
        except Exception as error:  # Whatever the decompressor or parser raises.
            self.damage.setdefault(name, f"is damaged part of the way ({_cause(error)})")

    def deserialize(self, topic: str, data: bytes) -> Any:
        stream = self._streams[topic]
        try:
            if stream.type in livox.TYPES:
                return self.as_cdr(topic, data)
            types = _types(stream.type, stream.definition, stream.ros1)
            if stream.ros1:
                return types.deserialize_ros1(data, stream.type)
            return types.deserialize_cdr(self.as_cdr(topic, data), stream.type)
        except TooLargeError:
            raise
        except Exception as error:
            raise BadMessageError(f"it is not a {stream.type} ({_cause(error)})") from error

    def as_cdr(self, topic: str, data: bytes) -> bytes:
        """The message as ROS 2 sends it."""
        stream = self._streams[topic]
        if stream.ros1:
            types = _types(stream.type, stream.definition, ros1=False)
            return bytes(types.ros1_to_cdr(data, stream.type))
        if data.startswith(zstandard.FRAME_HEADER):  # Which CDR never does.
            return unpack("zstd", data, "the message")
        return data

    def _scratch_path(self, name: str) -> Path:
        return self._scratch.enter_context(scratch_folder(Path(gettempdir()))) / name

    def _open(self, file: Path) -> Part | None:
        log = file.with_name(f"{file.name}-wal")
        part: Part
        try:
            if file.suffix == ".zstd":
                unpack_file(file, copy := self._scratch_path(file.stem))
                part = _KINDS[_kind(file)](copy)
            elif log.exists() and log.stat().st_size:
                copy = self._scratch_path(file.name)
                shutil.copyfile(log, copy.with_name(log.name))
                part = SqliteFile(shutil.copyfile(file, copy), scratch_copy=True)
                part.cut_off = True
            else:
                part = _KINDS[_kind(file)](file)
        except Exception as error:
            self.damage[file.name] = f"cannot be read ({_cause(error)})"
            return None
        if part.cut_off:
            self.damage[file.name] = "was cut off"
        return part


def bag_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if _is_part(file)]


def bags_below(folder: Path, levels: int = _DEEPEST) -> Iterator[Path]:
    """Each recording in or below it: a folder, or one of several separate files."""
    files = bag_files(folder)
    if files and (folder / _METADATA).exists():
        yield folder
        return
    inner = [
        bag
        for each in (sorted(folder.iterdir()) if levels else ())
        if each.is_dir() and not each.name.startswith(".") and os.access(each, os.R_OK | os.X_OK)
        for bag in bags_below(each, levels - 1)
    ]
    if files:
        yield from files if (inner and not files[1:]) or _are_separate(folder) else [folder]
    yield from inner


def _are_separate(folder: Path) -> bool:
    try:
        Storage(folder).close()
    except PerceptionError as error:
        return isinstance(error, SeparateBagsError)
    return False


def _separate(parts: dict[str, Part]) -> str:
    """Two files that hold one sensor at the same time, or between which all sensors were off."""
    kinds = (*TYPES["image"], *TYPES["lidar"])
    topics = {
        name: {topic for topic, it in part.streams.items() if it.count and it.type in kinds}
        for name, part in parts.items()
    }
    names = sorted(filter(topics.get, parts), key=lambda name: parts[name].start_ns)
    for first, second in combinations(names, 2):
        a, b = parts[first], parts[second]
        shared_ns = min(a.end_ns, b.end_ns) - b.start_ns
        shorter_ns = min(a.end_ns - a.start_ns, b.end_ns - b.start_ns)
        if topics[first] & topics[second] and shared_ns > shorter_ns / 2 > 0:
            return f"such as {first} and {second}"
    for number, name in enumerate(names[1:], 1):
        before = max(names[:number], key=lambda earlier: parts[earlier].end_ns)
        ours, theirs = _NUMBERED.fullmatch(name), _NUMBERED.fullmatch(before)
        lost_part = ours and theirs and ours[1] == theirs[1]
        if parts[name].start_ns - parts[before].end_ns > _LONGEST_BREAK_NS and not lost_part:
            return f"such as {before} and {name}"
    return ""


def _kind(file: Path) -> str:
    suffix = Path(file.name.removesuffix(".zstd").removesuffix(".active")).suffix.lower()
    return suffix if suffix in _KINDS else ""


def _is_part(file: Path) -> bool:
    """A player leaves unpacked copies beside compressed files, and macOS leaves hidden ones."""
    unpacked = file.suffix == ".zstd" and file.with_suffix("").exists()
    return file.is_file() and bool(_kind(file)) and not unpacked and not file.name.startswith(".")


def _listed_parts(folder: Path) -> list[str]:
    """By metadata.yaml, as they are called unpacked."""
    with suppress(PerceptionError, KeyError, TypeError):
        listed = read_yaml(folder / _METADATA)["rosbag2_bagfile_information"]
        return [Path(name).name.removesuffix(".zstd") for name in listed["relative_file_paths"]]
    return []


@cache
def _types(name: str, definition: str, ros1: bool) -> Typestore:
    """By the bag's own definition, since some stock types differ between distributions.

    Humble is the last whose bags have none.
    """
    if not definition:
        return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store = get_typestore(Stores.EMPTY)
    types = get_types_from_msg(definition, name)
    if not ros1:  # A ROS 1 message loses its header's `seq` on the way to CDR.
        stock = get_typestore(Stores.ROS2_HUMBLE).fielddefs
        types |= {key: stock[key] for key in ("std_msgs/msg/Header", "builtin_interfaces/msg/Time")}
    store.register(types)
    return store


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
