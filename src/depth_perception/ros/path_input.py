"""Listening to the planner's path."""

from functools import partial
from typing import Any

from rclpy.node import Node

from depth_perception.arrays import Floats
from depth_perception.config import NONE
from depth_perception.errors import BadMessageError
from depth_perception.ros.ports import message_class, qos, robot_namespace
from depth_perception.sensors.motion import decode_transforms
from depth_perception.sensors.paths import PATH_TYPE, PlannedPath


class PathInput:
    def __init__(self, node: Node, topic: str, path: PlannedPath) -> None:
        self._node, self._path, self._hears_transforms = node, path, False
        if topic != NONE:
            name = str(robot_namespace(node) / topic)
            profile = qos(1, reliable=False)
            node.create_subscription(message_class(PATH_TYPE), name, self._path.take_path, profile)

    def points_m(self, frame: str) -> Floats | None:
        """(N, 3); None without a path that can be used."""
        # Only once a path needs it, as /tf is busy.
        if self._path.needs_transforms(frame) and not self._hears_transforms:
            self._hears_transforms, kind = True, message_class("tf2_msgs/msg/TFMessage")
            for topic, static in (("/tf", False), ("/tf_static", True)):
                profile = qos(100, reliable=static, latched=static)
                self._node.create_subscription(kind, topic, partial(self._take, static), profile)
        return self._path.points_m(frame)

    def _take(self, static: bool, message: Any) -> None:
        try:
            self._path.take_links(decode_transforms(message, static=static))
        except BadMessageError as error:
            self._path.problems.add("bad message on /tf", error)
