"""The planner's path, in the maps' frame."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.geometry.poses import transform
from depth_perception.geometry.transforms import NoTransformError, Transform, TransformBuffer
from depth_perception.sensors.headers import frame_name
from depth_perception.sensors.motion import xyz
from depth_perception.sensors.problems import Problems

PATH_TYPE = "nav_msgs/msg/Path"


class PlannedPath:
    """The latest path, and the transforms that carry it into another frame."""

    def __init__(self, problems: Problems, on_path: Callable[[], None]) -> None:
        self.problems, self._on_path = problems, on_path
        self._frame, self._points_m = "", np.empty((0, 3))
        self._transforms = TransformBuffer()
        self._stamps_ns: dict[str, int] = {}  # Of each moving frame's latest pose.

    def take_path(self, message: Any) -> None:
        self._frame = frame_name(message.header.frame_id)
        self._points_m = np.array([xyz(each.pose.position) for each in message.poses])
        if not np.isfinite(self._points_m).all():
            self.problems.add("path not followed", "it has a position that is not finite")
            self._points_m = np.empty((0, 3))
        if len(self._points_m):
            self._on_path()

    def take_links(self, links: Iterable[Transform]) -> None:
        for link in links:
            self._transforms.add(link)
            if not link.static:
                self._stamps_ns[link.child] = link.stamp_ns

    def needs_transforms(self, frame: str) -> bool:
        return bool(len(self._points_m) and frame) and self._frame not in ("", frame)

    def points_m(self, frame: str) -> Floats | None:
        """(N, 3); None without a path that can be used."""
        if not self.needs_transforms(frame):
            return self._points_m if len(self._points_m) and frame else None
        transforms = self._transforms
        chain = {*transforms.ancestors(frame), *transforms.ancestors(self._frame)}
        latest_ns = min((self._stamps_ns[n] for n in chain if n in self._stamps_ns), default=0)
        try:
            return transform(transforms.lookup(frame, self._frame, latest_ns), self._points_m)
        except NoTransformError as error:
            self.problems.add("path not followed", error)
            return None
