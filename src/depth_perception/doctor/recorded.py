"""A few seconds of a bag, however large it is."""

import heapq
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from depth_perception.config import Config, read_yaml
from depth_perception.doctor.sources import Heard, Source, Stretch, Topic, qos_text
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.messages.typestore import typestore
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.storage.delays import SURVEYED, delays_ns
from depth_perception.recordings.storage.folder import Storage, bag_files, bags_below
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.topics import TYPES, Input, Sample, decode

_STRETCHES, _STRETCH_NS = 6, 13 * SECOND_NS // 10
_CDR = b"\x00\x01\x00\x00"
_LARGEST_MESSAGE = 2**28
# rosbag2 wrote the policies as numbers up to Humble, and as names since.
_BEST_EFFORT = re.compile(r"reliability\W+(2|best_effort)\b")
_LATCHED = re.compile(r"durability\W+(1|transient_local)\b")


@contextmanager
def recorded_source(path: Path, config: Config) -> Iterator[Source]:
    path = Bag(path, config).path
    if path.is_dir() and not bag_files(path):
        inside = sorted(path.iterdir())
        if below := list(bags_below(path)):
            raise PerceptionError(f"{path} holds bags; name one: {shlex.join(map(str, below))}")
        path = inside[0] if len(inside) == 1 and _lone_message(inside[0]) else path
    if message := _lone_message(path):
        yield _Message(path, message)
    else:
        with closing(Storage(path)) as storage:
            yield _Bag(path, storage)


class _Message(Source):
    """One message as DDS carries it, which is how a driver's output is often passed round."""

    def __init__(self, path: Path, message: Any) -> None:
        super().__init__(path)
        self.topics, self.is_rig = {path.name: Topic(message.__msgtype__, count=1)}, False
        self._message = message

    def stretches(self, inputs: Mapping[str, Input], config: Config) -> Iterator[list[Heard]]:
        time_ns = stamp_ns(self._message.header)
        yield [Heard(source, time_ns, lambda: self._message) for source in inputs.values()]


def _lone_message(path: Path) -> Any:
    """None unless the file is one. It does not name its type, but only one will fit."""
    if not path.is_file() or path.stat().st_size > _LARGEST_MESSAGE:
        return None
    with path.open("rb") as file:
        data = _CDR + file.read() if file.read(len(_CDR)) == _CDR else b""
    for kind in (*TYPES["lidar"], *TYPES["image"], *TYPES["imu"]) if data else ():
        with suppress(Exception):  # Whatever the parser raises for a type that does not fit.
            return typestore().deserialize_cdr(data, kind)
    return None


class _Bag(Source):
    """Stretches are spread over the bag, as a vehicle often stands still at the start."""

    def __init__(self, path: Path, storage: Storage) -> None:
        super().__init__(path)
        self.damage, self._storage = storage.damage, storage
        qos, seconds = _offered_qos(path), (storage.end_ns - storage.start_ns) / SECOND_NS
        self.topics = {
            name: Topic(
                storage.types[name],
                qos.get(name, ""),
                count,
                (count - 1) / seconds if count > 1 and seconds > 0 else None,
            )
            for name, count in storage.counts.items()
        }

    def stretches(self, inputs: Mapping[str, Input], config: Config) -> Iterator[list[Heard]]:
        storage = self._storage
        try:
            self.late_ns = delays_ns(self._firsts(inputs, config), config, self.path or Path())
        except PerceptionError as error:
            self.refusal = str(error)
        duration_ns = storage.end_ns - storage.start_ns
        count = self.stretch_count = max(1, min(_STRETCHES, duration_ns // _STRETCH_NS))
        # What was cut off has no index, so that a jump means reading all that lies before it.
        step_ns = _STRETCH_NS if storage.damage else duration_ns // count
        calibration = [
            heard
            for key, most in (("tf_static", None), ("camera_info", 1))
            for heard in islice(self._heard([inputs[key]] if key in inputs else []), most)
        ]
        prompt = [it for key, it in inputs.items() if key not in ("tf_static", *self.late_ns)]

        def due_ns(heard: Heard) -> int:
            return heard.time_ns - self.late_ns.get(heard.input.key, 0)

        for from_ns in (storage.start_ns + index * step_ns for index in range(count)):
            stretch = Stretch(inputs, _STRETCH_NS if count > 1 else duration_ns)
            late = [self._heard([inputs[key]], from_ns + by) for key, by in self.late_ns.items()]
            for heard in heapq.merge(self._heard(prompt, from_ns), *late, key=due_ns):
                if stretch.heard and stretch.is_full(due_ns(heard) - due_ns(stretch.heard[0])):
                    break
                stretch.add(heard)
            yield [*calibration, *stretch.heard]

    def _firsts(
        self, inputs: Mapping[str, Input], config: Config
    ) -> Iterator[tuple[Input, int, Sample]]:
        for key, source in inputs.items():
            for heard in islice(self._heard([source]), SURVEYED.get(source.role, 0)):
                with suppress(BadMessageError):
                    for sample in decode(key, heard.message(), inputs, config):
                        yield source, heard.time_ns, sample

    def _heard(self, inputs: list[Input], from_ns: int = 0) -> Iterator[Heard]:
        by_topic = {source.topic: source for source in inputs}
        for topic, time_ns, data in self._storage.messages(by_topic, max(from_ns, 0)):
            yield Heard(by_topic[topic], time_ns, partial(self._storage.deserialize, topic, data))


def _offered_qos(path: Path) -> dict[str, str]:
    folder = path if path.is_dir() else path.parent
    with suppress(PerceptionError, KeyError, TypeError):
        bag = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]
        topics = [entry["topic_metadata"] for entry in bag["topics_with_message_count"]]
        return {
            topic["name"]: qos_text(
                best_effort=bool(_BEST_EFFORT.search(text)), latched=bool(_LATCHED.search(text))
            )
            for topic in topics
            if "reliability" in (text := str(topic.get("offered_qos_profiles")))
        }
    return {}
