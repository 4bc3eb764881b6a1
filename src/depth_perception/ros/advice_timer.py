"""Speed advice at a steady rate, whatever the sensors and the simulated clock do."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from math import isinf
from time import monotonic_ns

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.speed import ADVICE_PERIOD_NS, STALE, UNSEEN, Adviser
from depth_perception.pipeline import Pipeline
from depth_perception.ros.path_input import PathInput
from depth_perception.sensors.paths import PlannedPath

_OTHER_CLOCK_NS = 60 * SECOND_NS  # Stamps that lag the node's time by more are not on its clock.
_BLIND = "advice is stop: nothing has seen the way just ahead; look, then call reset_maps"


class AdviceTimer:
    def __init__(self, node: Node, pipeline: Pipeline, publish: Callable[[object], None]) -> None:
        self._node, self._publish = node, publish
        self._adviser, self._stale_s = Adviser(pipeline.config), pipeline.config.planner.stale_s
        path = PlannedPath(pipeline.problems, self._adviser.replanned)
        self._path = PathInput(node, pipeline.config.planner.path_topic, path)
        self._lags_ns: deque[int] = deque(maxlen=6)
        self._late_ns, self._on_own_clock, self._unmeasured = 0, False, False
        self.fault = self.warning = ""
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(ADVICE_PERIOD_NS / SECOND_NS, self._advise, clock=steady)

    def put(self, hazards: Hazards) -> None:
        """Maps are already as old as the sensors and the stages took to deliver them."""
        lag_ns = self._node.get_clock().now().nanoseconds - hazards.stamp_ns
        self._lags_ns.append(lag_ns)
        has_grown = self._on_own_clock and 0 <= lag_ns < self._late_ns + SECOND_NS
        self._on_own_clock = has_grown or 0 <= lag_ns < _OTHER_CLOCK_NS
        if not self._on_own_clock:  # Then only a lag that is unusual can be told.
            lag_ns -= min(self._lags_ns)
        self._late_ns = lag_ns
        self._unmeasured = hazards.empty
        self._adviser.add(hazards, monotonic_ns() - lag_ns)

    def aged(self, hazards: Hazards) -> Hazards:
        """The maps that were last `put`; no longer `current` if they came too late."""
        late = replace(hazards, fresh_ns=hazards.fresh_ns - self._late_ns)
        return hazards if late.current else late

    def _advise(self) -> None:
        path_m = self._path.points_m(self._adviser.frame)
        stamp_ns = self._node.get_clock().now().nanoseconds
        advice = self._adviser.advise(monotonic_ns(), stamp_ns, path_m)
        self._publish(advice)
        self.fault = self._why_stale(advice.age_s) if advice.reason == STALE else ""
        self.warning = _BLIND if advice.reason == UNSEEN and not advice.clear_m else ""

    def _why_stale(self, age_s: float) -> str:
        if isinf(age_s):
            return "advice is stop: there are no maps yet"
        if self._unmeasured:
            return "advice is stop: the sensor that the maps rely on has measured nothing yet"
        if (late_s := self._late_ns / SECOND_NS) > self._stale_s:
            return (
                f"advice is stop: the last maps came {late_s:.1f} s after their stamp, "
                "from too much load or a sensor clock that is behind this node's"
            )
        if age_s <= self._stale_s:
            return "advice is stop: no elevation grid matches the voxels"
        return f"advice is stop: the maps are {age_s:.1f} s old"
