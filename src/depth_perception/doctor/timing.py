"""Rates, losses and clocks, from when messages are stamped and when they arrive."""

from collections.abc import Collection, Mapping
from statistics import median_low

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import NONE, Config
from depth_perception.doctor.findings import Section
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.clocks import describe_gap, usual_lag
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.stamps import Timed, stamp_of
from depth_perception.sensors.topics import Input, offset_ns, offset_setting

_LIST_SETTING = "lidar.further_offsets_s"


class Timing:
    """Of one stream."""

    def __init__(self) -> None:
        self._rows: list[tuple[int, int, int]] = []  # Stretch, stamp and lag

    def add(self, sample: Timed, arrival_ns: int, stretch: int) -> None:
        stamp_ns = stamp_of(sample)
        # A sweep cannot be sent before its last return, so that wait says nothing of its clock.
        times_s = sample.time_s if isinstance(sample, Sweep) else None
        lasts_ns = 0 if times_s is None else round(float(times_s.max(initial=0)) * SECOND_NS)
        self._rows.append((stretch, stamp_ns, arrival_ns - stamp_ns - lasts_ns))

    @property
    def lag_ns(self) -> int:
        """From the stamp to the arrival."""
        return median_low(lag_ns for *_, lag_ns in self._rows)

    @property
    def steps_s(self) -> Floats:
        """From each stamp to the next."""
        stretches, steps_ns, _ = np.diff(self._rows, axis=0).T
        return np.asarray(steps_ns[stretches == 0] / SECOND_NS)

    @property
    def rate_hz(self) -> float | None:
        """At which the sensor runs, whatever is lost on the way."""
        steps_s = self.steps_s[self.steps_s > 0]
        return float(1 / np.median(steps_s)) if len(steps_s) else None

    @property
    def lost_share(self) -> float:
        periods = np.rint(self.steps_s[self.steps_s > 0] * (self.rate_hz or 0)).clip(1)
        return float(1 - len(periods) / periods.sum()) if len(periods) else 0.0


def check_clocks(
    timings: Mapping[str, Timing],
    inputs: Mapping[str, Input],
    late: Collection[str],
    config: Config,
) -> Section:
    """All go by key. The inputs in `late` are known to be on the right clock, but recorded late."""
    section, lags_ns = Section("Clocks"), {}
    for key, timing in timings.items():
        steps_s, topic = timing.steps_s, inputs[key].topic
        if len(steps_s) > 1 and not steps_s.any():
            section.fault(f"the stamps of {topic} stand still", "make its driver fill the header")
            continue
        lags_ns[key] = timing.lag_ns
        if back := np.count_nonzero(steps_s < 0):
            section.note(
                f"the stamps of {topic} go back {back} times, by up to {-steps_s.min():.3f} s",
                "see that it has one publisher, and that its clock is not being stepped",
            )
    if not lags_ns:
        return section
    usual = usual_lag(lags_ns, config)
    gaps_ns = {key: lag_ns - lags_ns[usual] for key, lag_ns in lags_ns.items()}
    section.table.append(("TOPIC", "ARRIVES AFTER", "GAP"))
    for key, lag_ns in lags_ns.items():
        lag_s, gap_s = lag_ns / SECOND_NS, gaps_ns[key] / SECOND_NS
        section.table.append((inputs[key].topic, f"{lag_s:.3f} s", f"{gap_s:+.3f} s"))
        if key in late:
            section.note(f"{inputs[key].topic} was recorded with a delay, and is paired by stamp")
    most_ns = config.motion.max_delay_s * SECOND_NS
    wrong = {key: gap for key, gap in gaps_ns.items() if abs(gap) > most_ns and key not in late}
    offsets = {k: f"{(offset_ns(k, config) + wrong.get(k, 0)) / SECOND_NS:.3f}" for k in inputs}
    further = [offsets[key] for key in inputs if offset_setting(key) == _LIST_SETTING]
    for key, gap_ns in wrong.items():
        setting = offset_setting(key)
        settings = {setting: offsets[key]} if setting else {f"topics.{key}": NONE}
        if further and inputs[key].role == "lidar":  # Left empty, it would follow the first.
            settings[_LIST_SETTING] = ",".join(further)
        section.fault(
            describe_gap(key, inputs[key].topic, inputs[usual].topic, gap_ns, config),
            "use PTP or the driver's ROS time: an offset from arrival times is only a stopgap",
            settings,
        )
    if not section.findings and len(lags_ns) > 1:
        section.ok(f"the stamps agree within {max(map(abs, gaps_ns.values())) / SECOND_NS:.3f} s")
    return section
