"""A few seconds of a live graph. Nothing is published to it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from depth_perception.config import Config
from depth_perception.doctor.sources import Heard, Source, Stretch, Topic, qos_text
from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.ros.ports import Ports, message_class, qos
from depth_perception.ros.process import start_ros
from depth_perception.sensors.topics import TYPES, Input, likely

_DISCOVERY_S = 3.5  # A node that misses our greeting announces itself within 3 s.
_SETTLED_S, _LONGEST_DISCOVERY_S = 0.7, 8.0
_LISTEN_NS = 3 * SECOND_NS
_EVERY_NODES = ("/rosout", "/parameter_events")


@contextmanager
def live_source() -> Iterator["LiveSource"]:
    start_ros([])
    node = Node("depth_perception_doctor", enable_rosout=False, start_parameter_services=False)
    try:
        yield LiveSource(node)
    finally:
        node.destroy_node()
        rclpy.shutdown()


class LiveSource(Source):
    def __init__(self, node: Node) -> None:
        super().__init__(None)
        self._node = node
        now_s = time.monotonic()
        end_s, last_s = now_s + _DISCOVERY_S, now_s + _LONGEST_DISCOVERY_S
        while time.monotonic() < min(end_s, last_s):
            time.sleep(0.1)
            if (found := self._published()) != self.topics:
                self.topics, end_s = found, max(end_s, time.monotonic() + _SETTLED_S)

    def stretches(self, inputs: Mapping[str, Input], config: Config) -> Iterator[list[Heard]]:
        """Best effort, as the nodes subscribe, so that it loses what they would."""
        stretch, ports = Stretch(inputs, _LISTEN_NS), Ports(self._node)
        arrivals_ns: dict[str, list[int]] = {}

        def count(topic: str, _: object) -> None:
            arrivals_ns[topic].append(time.time_ns())

        def keep(source: Input, message: Any) -> None:
            count(source.topic, message)
            stretch.add(Heard(source, time.time_ns(), lambda: message))

        for source in inputs.values():
            static = source.role == "tf_static"
            profile = qos(200, reliable=static, latched=static)
            ports.subscribe(source.topic, source.type, profile, partial(keep, source))
            arrivals_ns[source.topic] = []
        for topic in self._other_sensors() - arrivals_ns.keys():
            with suppress(PerceptionError):  # Its type is not installed.
                kind, profile = message_class(self.topics[topic].type), qos(5, reliable=False)
                self._node.create_subscription(
                    kind, topic, partial(count, topic), profile, raw=True
                )
                arrivals_ns[topic] = []
        executor, start_ns = SingleThreadedExecutor(), time.monotonic_ns()
        executor.add_node(self._node)
        while not stretch.is_full(time.monotonic_ns() - start_ns):
            executor.spin_once(timeout_sec=0.05)
        for name, times_ns in arrivals_ns.items():
            self.topics[name].count = len(times_ns)
            if len(times_ns) > 1 and "latched" not in self.topics[name].qos:
                span_ns = max(times_ns[-1] - times_ns[0], 1)
                self.topics[name].rate_hz = (len(times_ns) - 1) * SECOND_NS / span_ns
        yield sorted(stretch.heard, key=lambda heard: heard.input.role != "tf_static")

    def _other_sensors(self) -> set[str]:
        """Not every topic: a subscriber makes some drivers start work, such as compressing."""
        return {
            topic
            for role, kinds in TYPES.items()
            for topic in likely(role, [n for n, t in self.topics.items() if t.type in kinds], {})
        }

    def _published(self) -> dict[str, Topic]:
        topics = {}
        for name, _ in self._node.get_topic_names_and_types():
            publishers = self._node.get_publishers_info_by_topic(name)
            if publishers and name not in _EVERY_NODES:
                offered = {_offered(publisher.qos_profile) for publisher in publishers}
                topics[name] = Topic(publishers[0].topic_type, " and ".join(sorted(offered)))
        return topics


def _offered(profile: Any) -> str:
    return qos_text(
        best_effort=profile.reliability == ReliabilityPolicy.BEST_EFFORT,
        latched=profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )
