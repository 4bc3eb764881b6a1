"""A node that can leave DDS and join it again, unnoticed by the code that uses it."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import Lock
from typing import Any

from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy

from depth_perception.ros.lost_ports import PortWatch


class _Publisher:
    """Other threads wait while its node is replaced. What it had latched stays latched."""

    def __init__(self, make: Callable[[Node], Any]) -> None:
        self._make, self.lock = make, Lock()
        self._latched: Any = None

    def join(self, node: Node) -> None:
        self._publisher = self._make(node)
        self.topic_name = self._publisher.topic_name
        self._latches = self._publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        if self._latched is not None:
            self._publisher.publish(self._latched)

    def publish(self, message: Any) -> None:
        with self.lock:
            self._publisher.publish(message)
            self._latched = message if self._latches else None

    def get_subscription_count(self) -> int:
        with self.lock:
            return int(self._publisher.get_subscription_count())


class LastingNode:
    """Stands for `node`, the only one of its process. `make` takes the options of a `Node`."""

    def __init__(self, make: Callable[..., Node]) -> None:
        self._make = make
        self._steps: list[Callable[[Node], Any]] = []
        self._publishers: list[_Publisher] = []
        self._join(make())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.node, name)

    def keep(self, step: Callable[[Node], Any]) -> Any:
        """Do this to the node, and to each that replaces it."""
        self._steps.append(step)
        return step(self.node)

    def create_publisher(self, *arguments: Any, **options: Any) -> _Publisher:
        publisher = _Publisher(lambda node: node.create_publisher(*arguments, **options))
        self.keep(publisher.join)
        self._publishers.append(publisher)
        return publisher

    def create_subscription(self, *arguments: Any, **options: Any) -> None:
        self.keep(lambda node: node.create_subscription(*arguments, **options))

    def create_timer(self, *arguments: Any, **options: Any) -> None:
        self.keep(lambda node: node.create_timer(*arguments, **options))

    def spin_once(self, timeout_s: float) -> None:
        self._executor.spin_once(timeout_sec=timeout_s)

    def rejoin_if_deaf(self) -> bool:
        if is_deaf := self._watch.is_deaf():
            self.rejoin()
        return is_deaf

    def rejoin(self) -> None:
        """Not from a callback.

        The new node comes first, so that it gets other ports: whoever still holds a lost one
        will unlink any file of that name. /rosout would refuse a second node of one name.
        """
        context = Context()
        context.init(initialize_logging=False)
        node = self._make(context=context, enable_rosout=False)
        with ExitStack() as waiting:
            for publisher in self._publishers:
                waiting.enter_context(publisher.lock)
            self._executor.shutdown()
            self.node.destroy_node()
            self._join(node)

    def _join(self, node: Node) -> None:
        self.node, self._watch = node, PortWatch()
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        for step in self._steps:
            step(node)
