"""Reading the sensors' messages from a ROS 1 or ROS 2 bag."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from depth_perception.config import NONE, Config
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.recordings.storage.delays import SURVEYED, USUAL_NS, delays_ns
from depth_perception.recordings.storage.folder import Storage
from depth_perception.sensors.paths import PATH_TYPE
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.topics import (
    TYPES,
    Input,
    Sample,
    choose_inputs,
    decode,
    named_topics,
)


@dataclass(frozen=True)
class Record:
    input: Input
    time_ns: int  # When it was recorded
    data: bytes  # As stored
    samples: list[Sample]  # Empty if it cannot be used


class Bag:
    """A context that reads the topics which `config` picks. It never writes to the bag."""

    def __init__(self, path: Path | str, config: Config, *, check_clocks: bool = True) -> None:
        """With `check_clocks`, `records` refuses a sensor that runs on another clock."""
        self._check_clocks = check_clocks
        path = Path(path).expanduser()
        self.path = path.parent if path.name == "metadata.yaml" else path
        self._config = config

    def __enter__(self) -> "Bag":
        self._storage = Storage(self.path)
        try:
            self.inputs = self._choose_inputs()
        except PerceptionError:
            self._storage.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._storage.close()

    def count(self, role: str) -> int:
        return sum(self._storage.counts[s.topic] for s in self.inputs.values() if s.role == role)

    def pinned(self, config: Config) -> Config:
        """`config` with the topics that were chosen, for nodes that this bag is replayed to."""
        names = {
            role: ["/" + s.topic.lstrip("/") for s in self.inputs.values() if s.role == role]
            or NONE
            for role, _ in config.topics
        }
        return config.updated({"topics": names})

    def records(self, problems: Problems) -> Iterator[Record]:
        """In recorded order, but calibration first: it holds from the start, wherever it stands.

        A topic that was recorded long after its stamps is brought forward to the others.
        """
        late_ns = self._delays_ns(problems) if self._check_clocks else {}
        for source, _, data in [
            *self._stored("tf_static"),
            *islice(self._stored("camera_info"), 1),
        ]:
            yield self._record(source, self._storage.start_ns, data, problems)
        prompt = self._stored(*(key for key in self.inputs if key not in ("tf_static", *late_ns)))
        late = (self._stored(key, early_ns=delay_ns) for key, delay_ns in late_ns.items())
        for stored in heapq.merge(prompt, *late, key=itemgetter(1)):
            yield self._record(*stored, problems)
        if damage := self._storage.damage:
            problems.add("partial recording", "; ".join(map(" ".join, damage.items())))

    def paths(self, problems: Problems) -> Iterator[tuple[int, Any]]:
        """The planner's nav_msgs/Path messages, each after the time at which it was recorded."""
        name = self._config.planner.path_topic.strip("/")
        offered = [topic for topic, kind in self._storage.types.items() if kind == PATH_TYPE]
        topics = [t for t in offered if t.strip("/") == name]
        topics = topics or [t for t in offered if t.endswith(f"/{name}")]  # In a robot's namespace
        if name == NONE or len(topics) != 1:
            return
        for topic, time_ns, data in self._storage.messages(topics):
            try:
                yield time_ns, self._storage.deserialize(topic, data)
            except BadMessageError as error:
                problems.add(f"bad message on {topic}", error)

    def message(self, record: Record) -> Any:
        return self._storage.deserialize(record.input.topic, record.data)

    def as_cdr(self, record: Record) -> bytes:
        """The message as ROS 2 sends it."""
        data = self._storage.as_cdr(record.input.topic, record.data)
        # Since Humble a Range has gained a last field, and readers pass over bytes to spare.
        return data + bytes(4) if record.input.role == "range" else data

    def _choose_inputs(self) -> dict[str, Input]:
        available = self._storage.types
        if not available:
            raise PerceptionError(f"{self.path} is empty: it holds no messages")
        inputs = choose_inputs(available, self._config.topics)
        for key, wanted in named_topics(self._config.topics).items():
            if key not in inputs:
                role = key.partition(" ")[0]
                others = [topic for topic, kind in available.items() if kind in TYPES[role]]
                has = ", ".join(others) or "none"
                raise PerceptionError(f"{self.path} has no {role} topic {wanted}; it has {has}")
        if "image" not in inputs and "lidar" not in inputs:
            raise PerceptionError(f"{self.path} has neither camera images nor LiDAR sweeps")
        if (
            "image" in inputs
            and "camera_info" not in inputs
            and not self._config.camera.calibration
        ):
            raise PerceptionError(
                f"{self.path} has no CameraInfo for {inputs['image'].topic}; "
                "name one as topics.camera_info, or give a calibration file as camera.calibration"
            )
        return inputs

    def _delays_ns(self, problems: Problems) -> dict[str, int]:
        quiet = Problems(quiet=True)
        firsts = (
            (source, record.time_ns, sample)
            for key, source in self.inputs.items()
            for stored in islice(self._stored(key), SURVEYED.get(source.role, 0))
            for record in [self._record(*stored, quiet)]
            for sample in record.samples
        )
        late_ns = delays_ns(firsts, self._config, self.path)
        for key in (key for key, delay_ns in late_ns.items() if abs(delay_ns) > USUAL_NS):
            problems.notice(
                f"{self.inputs[key].topic} is paired by its stamps",
                f"it was recorded {late_ns[key] / 1e9:+.1f} s after the other topics' messages of "
                "the same stamp; if that is not a delay but its clock, set its time offset",
            )
        return late_ns

    def _stored(self, *keys: str, early_ns: int = 0) -> Iterator[tuple[Input, int, bytes]]:
        by_topic = {source.topic: source for key, source in self.inputs.items() if key in keys}
        for topic, time_ns, data in self._storage.messages(by_topic):
            yield by_topic[topic], time_ns - early_ns, data

    def _record(self, source: Input, time_ns: int, data: bytes, problems: Problems) -> Record:
        try:
            message = self._storage.deserialize(source.topic, data)
            samples = decode(source.key, message, self.inputs, self._config)
        except BadMessageError as error:
            problems.add(f"bad message on {source.topic}", error)
            samples = []
        return Record(source, time_ns, data, samples)
