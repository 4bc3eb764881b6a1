"""Noticing a sensor that runs on another clock, from the order in which samples arrive."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from depth_perception.config import AUTO, Config
from depth_perception.geometry.transforms import SECOND_NS, TransformBuffer
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.stamps import MOST_SERIES, Series, Timed, series_of, stamp_of
from depth_perception.sensors.topics import offset_ns, offset_setting

CLOCK_GAP = "clock gap"
_STRAGGLING_NS = SECOND_NS // 4  # After a jump, what was under way still bears the old time.
_FORGOTTEN_NS = _LASTING_NS = 2 * SECOND_NS


def pose_series(transforms: TransformBuffer, sensor: str, config: Config) -> Series | None:
    """The stamps of the poses that will place the frame `sensor`, if such poses come."""
    base, source = config.frames.base, config.motion.source
    body, moves_in = transforms.body(base if transforms.connected(base, sensor) else sensor)
    if moves_in and source in (AUTO, "tf"):
        return "tf", body
    return ("odometry", "") if source in (AUTO, "odometry") else None


def usual_lag(lags_ns: Mapping[str, int], config: Config) -> str:
    """The input with which most others agree; among equals, the one with the least lag."""
    most_ns = config.motion.max_delay_s * SECOND_NS

    def rank(key: str) -> tuple[int, int]:
        agreeing = sum(abs(lags_ns[key] - lag_ns) <= most_ns for lag_ns in lags_ns.values())
        return -agreeing, abs(lags_ns[key])

    return min(lags_ns, key=rank)


def describe_gap(key: str, name: str, other: str, behind_ns: int, config: Config) -> str:
    """`name` is what to call the input `key`."""
    wanted_s = (offset_ns(key, config) + behind_ns) / SECOND_NS
    setting = offset_setting(key)
    fixes = ["put them on one clock"]
    fixes += [f"set topics.{key} to none"] * (key in ("imu", "odometry", "range"))
    fixes += [f"set {setting} to about {wanted_s:.3f}"] * bool(setting)
    return (
        f"the stamps of {name} are {abs(behind_ns) / SECOND_NS:.3f} s "
        f"{'behind' if behind_ns > 0 else 'ahead of'} those of {other}; "
        f"{', '.join(fixes[:-1])}, or {fixes[-1]}"
    )


@dataclass
class _Clock:
    last_ns: int
    arrival: int
    behind_ns: int = 0  # The reference
    measured_ns: int = 0  # By this clock: when that was last measured,
    apart_ns: int = 0  # and since when it has been large,
    first_behind_ns: int = 0  # when it was this

    def is_apart(self) -> bool:
        """Queues that drain after a stall are apart too, but briefly, and by ever less or more."""
        own_ns = abs(self.last_ns - self.apart_ns)
        change_ns = abs(self.behind_ns - self.first_behind_ns)
        if own_ns == 0:  # Its stamps stand still.
            return change_ns > _LASTING_NS
        return own_ns > (_STRAGGLING_NS if change_ns < own_ns / 2 else _LASTING_NS)


class Clocks:
    """Each sensor is held against the poses, or else the first LiDAR, or else the camera."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self._most_ns = config.motion.max_delay_s * SECOND_NS
        self._clocks: dict[Series, _Clock] = {}
        self._arrivals = 0

    def strays(self, samples: list[Timed], poses: Series | None) -> set[Series]:
        """Which of these samples, that came at one moment, are not on the rig's clock."""
        stamps_ns: dict[Series, list[int]] = defaultdict(list)
        for sample in samples:
            stamps_ns[series_of(sample)].append(stamp_of(sample))
        in_turn = sorted(stamps_ns, key=lambda s: (s != poses, not s[0].startswith("lidar"), s))
        return {series for series in in_turn if not self._agrees(series, stamps_ns[series], poses)}

    def _agrees(self, series: Series, stamps_ns: list[int], poses: Series | None) -> bool:
        if len(self._clocks) > MOST_SERIES:
            self._clocks.clear()
        clock = self._clocks.setdefault(series, _Clock(-(2**63), 0))
        *_, before_ns, now_ns = clock.last_ns, *stamps_ns
        before_ns, arrival = min(before_ns, now_ns), clock.arrival
        self._arrivals += 1
        clock.last_ns, clock.arrival = now_ns, self._arrivals
        if series[0] in ("tf", "odometry"):
            return True
        lidars = sorted(each for each in self._clocks if each[0].startswith("lidar"))
        reference = next((s for s in (poses, *lidars, ("image", "")) if s in self._clocks), None)
        if reference is None or reference == series:
            return True
        other = self._clocks[reference]
        was_apart = bool(clock.behind_ns)
        if other.arrival > arrival:  # So it spoke at some time between this sample and the last.
            agreed = before_ns - self._most_ns <= other.last_ns <= now_ns + self._most_ns
            clock.behind_ns, clock.measured_ns = 0 if agreed else other.last_ns - now_ns, now_ns
        elif abs(now_ns - clock.measured_ns) > _FORGOTTEN_NS:
            clock.behind_ns = 0
        if not was_apart:
            clock.apart_ns, clock.first_behind_ns = now_ns, clock.behind_ns
        if clock.behind_ns and clock.is_apart():
            self._problems.add(CLOCK_GAP, self._cause(series[0], reference[0]))
        return not clock.behind_ns

    def _cause(self, key: str, reference: str) -> str:
        """If the sensors agree with each other, it is the reference that is off."""
        lags_ns = {
            k: clock.behind_ns for (k, _), clock in self._clocks.items() if clock.measured_ns
        }
        lags_ns = {key: 0, **lags_ns, reference: 0}
        usual = usual_lag(lags_ns, self._config)
        odd = key if abs(lags_ns[key] - lags_ns[usual]) > self._most_ns else reference
        return describe_gap(odd, odd, usual, lags_ns[odd] - lags_ns[usual], self._config)
