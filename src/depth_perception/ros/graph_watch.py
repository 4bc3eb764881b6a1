"""Knowing, from their Progress messages, when the nodes are connected and when they are done."""

from collections import Counter
from collections.abc import Callable, Collection
from time import monotonic
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from depth_perception.errors import PerceptionError
from depth_perception.ros.ports import PROGRESS_TOPIC, Ports, message_class, qos

_CONNECT_S = 60.0


class GraphWatch:
    """`check` is called while waiting, and raises if the wait is pointless."""

    def __init__(self, node: Node, ports: Ports, check: Callable[[], None]) -> None:
        self._node, self._ports, self._check = node, ports, check
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self.nodes: dict[str, Any] = {}  # The latest Progress of each.
        self._heard: Counter[str] = Counter()
        self._lost: dict[tuple[str, str], int] = {}
        kind = message_class("depth_perception/msg/Progress")
        self._topic = node.create_subscription(
            kind, PROGRESS_TOPIC, self._hear, qos(100)
        ).topic_name

    def spin(self, timeout_s: float) -> None:
        self._executor.spin_once(timeout_sec=timeout_s)
        self._check()

    def connect(self, stages: Collection[str], topics: Collection[str]) -> None:
        """Wait until nodes run all `stages`, read all `topics` and reach one another."""
        deadline_s = monotonic() + _CONNECT_S
        while missing := self._missing(stages, topics):
            if monotonic() > deadline_s:
                raise PerceptionError(f"{missing} after {_CONNECT_S:.0f} s; are the nodes running?")
            self.spin(0.05)
        self._lost = self._backlog()

    def settle(self, *, lossy: bool) -> None:
        """Wait until every message has been dealt with, however long that takes.

        A message is lost if it has not arrived while every node has said several times that it is
        idle. That is an error unless `lossy`.
        """
        reports, wait_s = (5, 0.2) if lossy else (150, 10.0)
        idle_since, idle_s, backlog = self._heard.copy(), monotonic(), None
        while True:
            before, backlog = backlog, self._backlog()
            busy = any(progress.busy for progress in self.nodes.values())
            if not busy and backlog == self._lost:
                return
            if busy or backlog != before:
                idle_since = self._heard.copy()
            # By the clock too: old reports pile up while this process compiles its kernels.
            told = all(self._heard[name] - idle_since[name] > reports for name in self.nodes)
            if not told:
                idle_s = monotonic()
            elif monotonic() - idle_s > wait_s:
                if not lossy:
                    node, topic = next(
                        key for key in backlog if backlog[key] != self._lost.get(key)
                    )
                    raise PerceptionError(f"{node} did not get exactly what was sent on {topic}")
                self._lost = backlog
            if self._node.count_publishers(self._topic) < len(self.nodes):
                raise PerceptionError("a node ended during the replay; its own log says why")
            self.spin(0.25)

    def _hear(self, progress: Any) -> None:
        self.nodes[progress.node] = progress
        self._heard[progress.node] += 1

    def _received(self) -> dict[tuple[str, str], int]:
        """By node and topic."""
        counts = {(self._node.get_name(), topic): n for topic, n in self._ports.received.items()}
        for name, progress in self.nodes.items():
            for topic, count in zip(progress.input_topics, progress.received, strict=True):
                counts[name, topic] = count
        return counts

    def _backlog(self) -> dict[tuple[str, str], int]:
        """By node and topic, how many messages are on their way."""
        sent = Counter(self._ports.sent)
        for progress in self.nodes.values():
            sent.update(dict(zip(progress.output_topics, progress.sent, strict=True)))
        backlog = {key: sent[key[1]] - count for key, count in self._received().items()}
        return {key: count for key, count in backlog.items() if count}

    def _missing(self, stages: Collection[str], topics: Collection[str]) -> str | None:
        running = {stage for progress in self.nodes.values() for stage in progress.stages}
        if absent := [stage for stage in stages if stage not in running]:
            return f"no node runs the {absent[0]} stage"
        wanted = Counter(topic for _, topic in self._received())
        connected = list(self._ports.readers().items())
        for progress in self.nodes.values():
            connected += zip(progress.output_topics, progress.readers, strict=True)
        unread = [topic for topic in topics if not wanted[topic]]
        unread += [topic for topic, readers in connected if readers < wanted[topic]]
        return f"no node is connected to {unread[0]}" if unread else None
