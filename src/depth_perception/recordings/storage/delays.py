"""What the first messages of a bag say of its sensors' clocks, and of delays in recording them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import SECOND_NS, Transform, TransformBuffer
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.clocks import describe_gap, pose_series, usual_lag
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.deskew import knots_ns
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.stamps import Series, series_of, stamp_of
from depth_perception.sensors.topics import Input, Sample, offset_ns

# How many messages are looked at, by role.
SURVEYED = dict.fromkeys(("image", "lidar"), 5) | dict.fromkeys(
    ("imu", "odometry", "range", "tf", "tf_static"), 50
)
USUAL_NS = SECOND_NS // 4  # The rig waits for this much by itself.
_MARGIN_NS = SECOND_NS // 40  # In which the pose of a moment arrives.
_EARLY_NS = SECOND_NS // 8  # Converters may give a frame's messages one time.


class _Time(NamedTuple):
    recorded_ns: int
    stamp_ns: int
    complete_ns: int  # A sweep cannot be sent before its last return.


def delays_ns(
    firsts: Iterable[tuple[Input, int, Sample]], config: Config, bag: Path
) -> dict[str, int]:
    """By key, how much later than the rest an input was recorded. Another clock is an error.

    `firsts` holds samples with their recorded times. Stamps that lag far behind mean a delay only
    if they begin where those of the others do: the sensors then saw the same stretch of time.
    """
    times, names = _times(firsts, config)
    for key, some in times.items():
        if len(some) > 1 and {time.stamp_ns for time in some} == {offset_ns(key, config)}:
            raise PerceptionError(
                f"{bag}: the stamps of {names[key]} are all 0, which is "
                f"{some[0].recorded_ns / SECOND_NS:.3f} s before they were recorded; its driver "
                "must stamp its messages"
            )
    if not times:
        return {}
    lags_ns = {
        key: median_low(t.recorded_ns - t.complete_ns for t in some) for key, some in times.items()
    }
    usual = usual_lag(lags_ns, config)
    late_ns = {}
    for key, lag_ns in lags_ns.items():
        behind_ns = lag_ns - lags_ns[usual]
        far = abs(behind_ns) > config.motion.max_delay_s * SECOND_NS
        together = abs(times[key][0].stamp_ns - times[usual][0].stamp_ns) <= USUAL_NS
        # Nothing is recorded before it is measured, though poses may be predicted.
        early = all(time.stamp_ns > time.recorded_ns + _EARLY_NS for time in times[key])
        early &= key not in ("tf", "odometry") and -_EARLY_NS < lags_ns[usual] < USUAL_NS
        if (far or early) and not together:
            cause = describe_gap(key, names[key], names[usual], behind_ns, config)
            raise PerceptionError(f"{bag}: {cause}")
        # Converters may record a sweep at its stamp, before the poses that deskew it.
        premature = key.startswith("lidar") and lag_ns < -_MARGIN_NS < lags_ns[usual]
        if abs(behind_ns) > USUAL_NS or premature:
            late_ns[key] = behind_ns - _MARGIN_NS * key.startswith(("image", "lidar"))
    return late_ns


def _times(
    firsts: Iterable[tuple[Input, int, Sample]], config: Config
) -> tuple[dict[str, list[_Time]], dict[str, str]]:
    """Times and topics by key. Of poses, an IMU and a rangefinder, only what will be used."""
    tree, sensor = TransformBuffer(), config.frames.base
    times: dict[Series, list[_Time]] = defaultdict(list)
    names, aids = {}, {}
    for source, time_ns, sample in firsts:
        names[source.key] = source.topic
        if isinstance(sample, Transform):
            tree.add(sample)
        elif isinstance(sample, Picture) or (isinstance(sample, Sweep) and "image" not in names):
            sensor = sample.frame
        elif isinstance(sample, Imu | Range):
            aids[series_of(sample)] = sample.frame
        if not isinstance(sample, Lens) and source.role != "tf_static":
            complete_ns = knots_ns(sample)[-1] if isinstance(sample, Sweep) else stamp_of(sample)
            times[series_of(sample)].append(_Time(time_ns, stamp_of(sample), complete_ns))
    for link in static_links(config.frames.static).values():
        tree.add(link)
    for series, frame in aids.items():
        if not tree.connected(sensor, frame):
            del times[series]
    poses = pose_series(tree, sensor, config)
    used = {
        s[0]: pairs for s, pairs in times.items() if s[0] not in ("tf", "odometry") or s == poses
    }
    return used, names
