"""Telling one wild stamp from a jump in time."""

from dataclasses import dataclass

from depth_perception.geometry.transforms import SECOND_NS, TIME_JUMP_NS, Transform
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu, Odometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.topics import input_key

Timed = Picture | Sweep | Imu | Range | Odometry | Transform
# An input's key, and for the inputs that may carry several series of stamps, a frame.
Series = tuple[str, str]
MOST_SERIES = 1000  # Frames that are named anew in each message must not fill the memory.
_AHEAD_NS = SECOND_NS // 3
_AGREEING_NS = SECOND_NS // 2
_LONGEST_PERIOD_NS = 10 * SECOND_NS
_ROLES = {Picture: "image", Imu: "imu", Range: "range", Odometry: "odometry"}


def series_of(sample: Timed) -> Series:
    if isinstance(sample, Sweep):
        return input_key("lidar", sample.unit), sample.frame
    return ("tf", sample.child) if isinstance(sample, Transform) else (_ROLES[type(sample)], "")


def stamp_of(sample: Timed) -> int:
    return (sample.link if isinstance(sample, Odometry) else sample).stamp_ns


@dataclass
class _Past:
    last_ns: int
    period_ns: int = 0
    landed_ns: int | None = None  # Where it last jumped to
    held: Timed | None = None
    was_zero: bool = False

    def goes_on_to(self, stamp_ns: int) -> bool:
        return -TIME_JUMP_NS <= stamp_ns - self.last_ns <= max(_AHEAD_NS, 3 * self.period_ns)

    def vouches_for(self, stamp_ns: int, *, back: bool) -> bool:
        """A sensor that merely lags is no witness of a jump back."""
        if self.held:
            return abs(stamp_of(self.held) - stamp_ns) <= _AGREEING_NS
        jumped = self.landed_ns is not None and self.last_ns - self.landed_ns <= SECOND_NS
        near = -_AGREEING_NS <= stamp_ns - self.last_ns <= _AGREEING_NS // 2
        return near and (jumped or not back)

    def release(self) -> list[Timed]:
        held, self.held = self.held, None
        if held:
            self.last_ns = self.landed_ns = stamp_of(held)
        return [held] if held else []


class WildStamps:
    """A sample that jumps is held until its successor, or another sensor, bears it out."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._pasts: dict[Series, _Past] = {}

    def add(self, sample: Timed) -> list[Timed]:
        """The samples that can now be believed."""
        series, stamp_ns = series_of(sample), stamp_of(sample)
        if len(self._pasts) > MOST_SERIES:
            self._pasts.clear()
        past = self._pasts.setdefault(series, _Past(stamp_ns))
        if stamp_ns == 0 and isinstance(sample, Picture | Sweep):
            # Simulated time starts there, but does not stay.
            if past.was_zero:
                cause = f"the {series[0]} stamps are all 0; its driver must stamp its messages"
                self._problems.add("stamps of zero", cause)
            past.held, past.was_zero = None if past.was_zero else sample, True
            return []
        past.was_zero, believed = False, []
        if past.held:
            held_ns = stamp_of(past.held)
            back_on_course = past.goes_on_to(stamp_ns) and held_ns != past.last_ns
            if back_on_course or not 0 <= stamp_ns - held_ns <= _LONGEST_PERIOD_NS:
                self._drop(past.held, past)
            believed = past.release()
        if believed or past.goes_on_to(stamp_ns):
            past.period_ns, past.last_ns = max(stamp_ns - past.last_ns, 0), stamp_ns
            return [*believed, sample]
        back = stamp_ns < past.last_ns
        others = [other for other in self._pasts.values() if other is not past]
        witnesses = [other for other in others if other.vouches_for(stamp_ns, back=back)]
        past.held = sample
        return [it for each in (*witnesses, past) for it in each.release()] if witnesses else []

    def end(self) -> list[Timed]:
        """What was held as the recording ended, if a slow sensor may have sent it."""
        pasts, self._pasts = self._pasts.values(), {}
        for past in pasts:
            if past.held and not 0 <= stamp_of(past.held) - past.last_ns <= _LONGEST_PERIOD_NS:
                self._drop(past.held, past)
        return [sample for past in pasts for sample in past.release()]

    def _drop(self, held: Timed, past: _Past) -> None:
        off_s, past.held = (stamp_of(held) - past.last_ns) / SECOND_NS, None
        self._problems.add("wild stamp", f"one {series_of(held)[0]} stamp was {off_s:+.3f} s off")
