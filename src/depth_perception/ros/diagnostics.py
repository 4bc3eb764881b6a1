"""A node's health on /diagnostics, and its lasting faults in the log."""

import logging
import re
from collections.abc import Iterable, Mapping
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from depth_perception.sensors.ego_motion import UNLINKED
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.repeats import LIDAR_FROZEN

_log = logging.getLogger(__name__)
_LINGER_S = 2.0  # How long a problem is shown after it last happened.
_LASTING_S = 3.0  # Shorter faults are usual while everything starts.
_GRAVE = {"clock gap", "stamps of zero", "odometry jumped", "maps reset", LIDAR_FROZEN, UNLINKED}


class Diagnostics:
    def __init__(self, node: Node, problems: Problems) -> None:
        self._node, self._problems = node, problems
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._last: dict[str, tuple[int, float]] = {}  # By kind: its count, and since when.
        self._log_at_s: dict[str, float] = {}  # By a fault's text without its numbers
        self._has_logged = False

    def publish(
        self, errors: Iterable[str], warnings: Iterable[str], skipped: Mapping[str, int]
    ) -> None:
        """Empty texts are passed over."""
        counts, now_s = dict(self._problems.counts), monotonic()
        for kind, count in counts.items():
            if count != self._last.get(kind, (0, 0))[0]:
                self._last[kind] = count, now_s
        recent = [kind for kind, (_, since_s) in self._last.items() if now_s - since_s < _LINGER_S]
        errors = [text for text in errors if text]
        texts = [*errors, *filter(None, warnings)]
        causes = {kind: self._problems.causes[kind] for kind in recent}
        texts += [f"{kind}: {cause}" for kind, cause in causes.items() if cause not in errors]
        level = DiagnosticStatus.WARN if texts else DiagnosticStatus.OK
        values = {**skipped, **counts, **self._problems.notices}
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if errors or _GRAVE & {*recent} else level,
            name=self._node.get_fully_qualified_name(),
            message="; ".join(texts) or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        self._log_once([text for text in errors if text not in causes.values()], now_s)

    def _log_once(self, errors: list[str], now_s: float) -> None:
        faults = {re.sub(r"[\d.]+", "", text): text for text in errors}
        if self._has_logged and not faults:
            _log.info("no fault remains")
            self._has_logged = False
        self._log_at_s = {key: self._log_at_s.get(key, now_s + _LASTING_S) for key in faults}
        for key, due_s in self._log_at_s.items():
            if due_s <= now_s:
                _log.error(faults[key])
                self._log_at_s[key], self._has_logged = float("inf"), True
