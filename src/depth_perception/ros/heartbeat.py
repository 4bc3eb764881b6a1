"""How the nodes of the three-process layout notice that one of them is dead or frozen."""

from collections.abc import Sequence
from time import monotonic
from typing import Any

from rclpy.node import Node

from depth_perception.ros.ports import message_class, qos

_TOPIC, _TYPE = "heartbeat", "std_msgs/msg/String"
_SILENT_S = 0.5


class Heartbeat:
    """Only a node that has been heard is missed: nobody has to run all three."""

    def __init__(self, node: Node, stages: Sequence[str]) -> None:
        kind, profile = message_class(_TYPE), qos(10, reliable=False)
        self._own = kind(data=f"{stages[0]}_node")
        self._publisher = node.create_publisher(kind, _TOPIC, profile)
        node.create_subscription(kind, _TOPIC, self._hear, profile)
        self._heard_s: dict[str, float] = {}

    def beat(self) -> list[str]:
        """Send one, and name the nodes that have not."""
        self._publisher.publish(self._own)
        ages_s = {name: monotonic() - heard_s for name, heard_s in self._heard_s.items()}
        return [f"{n} has been silent for {s:.1f} s" for n, s in ages_s.items() if s > _SILENT_S]

    def _hear(self, message: Any) -> None:
        if message.data != self._own.data:
            self._heard_s[message.data] = monotonic()
