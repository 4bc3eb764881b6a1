"""PointCloud2 to sweeps."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Bytes, Floats, Integers, Mask
from depth_perception.config.size_limits import check_points
from depth_perception.errors import BadMessageError
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.headers import frame_name, stamp_ns

POINT_FIELD_TYPES = dict(
    enumerate(map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]), start=1)
)
_TIME_FIELDS = ("time", "t", "timestamp", "offset_time", "time_stamp", "time_offset", "timestamps")
_LONGEST_SWEEP_S = 1.0
_STRENGTH_FIELDS = ("intensity", "reflectivity")
_FLOAT32_REACH_M = 10_000  # Up to here it resolves a millimetre.
_WEAK_SHARE = 0.3  # Of the median strength, as every driver has a scale of its own.
# Livox grades each return in these two bits as dust, rain or fog; 0 is a normal one. The others
# hold the number of the echo and doubts that also fall on thin, real things.
_LIVOX_WEATHER_BITS = 0b1100


class Echo(IntEnum):
    NORMAL = 0
    WEAK = 1
    TAGGED = 2  # By the LiDAR, as likely to be dust or rain


@dataclass(frozen=True)
class Sweep:
    """The returns of one LiDAR scan, each as the sensor saw it at its own time."""

    stamp_ns: int
    frame: str
    points_m: Floats  # (N, 3), all finite; float32, unless it came as float64 and needs that
    time_s: Floats | None = None  # (N,) float32, after the stamp
    ring: Integers | None = None  # (N,)
    echo: Bytes | None = None  # (N,) `Echo` values
    airborne: Mask | None = None  # (N,) probably dust or rain; the rig sets it
    strength: Floats | None = None  # (N,) float32, on the driver's own scale
    unit: int = 0  # Which of the LiDAR topics it came on
    sent_m: Floats | None = None  # (N, 3) as it came, if the rig has moved it to the LiDAR's frame

    @property
    def sensor(self) -> tuple[int, str]:
        """Two topics may share a frame, and two LiDARs a topic."""
        return self.unit, self.frame

    @property
    def as_sent_m(self) -> Floats:
        return self.points_m if self.sent_m is None else self.sent_m

    def select(self, keep: Mask) -> "Sweep":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        kept: dict[str, Any] = {name: each.compress(keep, 0) for name, each in arrays.items()}
        return replace(self, **kept)


def point_records(message: Any) -> NDArray[np.void]:
    """The cloud's points as a flat structured array, whatever its padding and byte order."""
    check_points(message.width * message.height)
    fields = {
        field.name.lower(): field for field in message.fields if field.datatype in POINT_FIELD_TYPES
    }
    order = ">" if message.is_bigendian else "<"
    data = np.frombuffer(message.data, np.uint8)
    row_bytes = message.width * message.point_step
    # Some drivers give the size of the whole cloud as that of a row.
    row_step = row_bytes if message.row_step == len(data) else max(message.row_step, row_bytes)
    needed = (message.height - 1) * row_step + row_bytes
    if len(data) < needed:
        raise BadMessageError(f"the cloud has {len(data)} bytes but its header says {needed}")
    try:
        layout = np.dtype(  # type: ignore[call-overload]
            {
                "names": list(fields),
                "formats": [
                    POINT_FIELD_TYPES[field.datatype].newbyteorder(order)  # type: ignore[arg-type]
                    for field in fields.values()
                ],
                "offsets": [field.offset for field in fields.values()],
                "itemsize": message.point_step,
            }
        )
    except ValueError:
        raise BadMessageError(
            f"the cloud's fields overrun its {message.point_step} bytes"
        ) from None
    shape, strides = (message.height, message.width), (row_step, message.point_step)
    return np.ndarray(shape, layout, data, strides=strides).reshape(-1)


def decode_sweep(message: Any) -> Sweep:
    """Misses, which drivers send as NaN or as zeros, are left out."""
    stamp, frame = stamp_ns(message.header), frame_name(message.header.frame_id)
    if message.width * message.height == 0:
        return Sweep(stamp, frame, np.empty((0, 3), np.float32))
    records = point_records(message)
    names = records.dtype.names or ()
    if not {"x", "y", "z"} <= set(names):
        raise BadMessageError(f"the cloud needs fields x, y and z, and has {', '.join(names)}")
    with np.errstate(all="ignore"):  # Any bits may stand in a field.
        points_m, hit = _hits(records)
        times = next((records[name][hit] for name in _TIME_FIELDS if name in names), None)
        if times is None and {"time_sec", "time_nsec"} <= set(names):  # Luminar's
            times = records["time_sec"][hit] + records["time_nsec"][hit] / SECOND_NS
        time_s = None if times is None or not len(times) else _seconds_after(stamp, times)
        ring = records["ring"][hit].astype(np.int32) if "ring" in names else None
        strength = next(
            (records[n][hit].astype("f4") for n in _STRENGTH_FIELDS if n in names), None
        )
        echo = _echoes(records, hit, strength)
    return Sweep(stamp, frame, points_m, time_s, ring, echo, strength=strength)


def _hits(records: NDArray[np.void]) -> tuple[Floats, Mask]:
    """The (N, 3) returns, and which records they are."""
    precise = records["x"].itemsize == 8
    kind: Any = np.float64 if precise else np.float32
    points_m: Floats = np.stack([records[axis] for axis in "xyz"], axis=1, dtype=kind)
    squared_m2 = np.einsum("ij,ij->i", points_m, points_m)
    hit = (squared_m2 < np.finfo(np.float32).max) & (squared_m2 > 0)
    points_m = points_m.compress(hit, 0)
    far = precise and np.abs(points_m).max(initial=0) > _FLOAT32_REACH_M
    return points_m if far else points_m.astype(np.float32, copy=False), hit


def _echoes(records: NDArray[np.void], hit: Mask, strength: Floats | None) -> Bytes:
    """Where the cloud does not say how strong its returns are, any of them may be weak."""
    names = records.dtype.names or ()
    echo = np.full(np.count_nonzero(hit), Echo.WEAK, np.uint8)
    if strength is not None and len(strength):
        echo[strength > _WEAK_SHARE * np.median(strength[:: 1 + len(strength) // 2000])] = 0
    if "tag" in names and records["tag"].dtype == np.uint8:
        echo[records["tag"][hit] & _LIVOX_WEATHER_BITS > 0] = Echo.TAGGED
    return echo


def _seconds_after(stamp: int, times: NDArray[Any]) -> Floats | None:
    """Point times come in s, ms, us or ns, from the stamp or from the epoch."""
    values = times.astype(np.float64)
    span = np.ptp(values)
    if not 0 < span < _LONGEST_SWEEP_S * SECOND_NS:
        return None
    # A sweep lasts from a millisecond to a second, which leaves one unit that fits.
    seconds = values / next(n for n in (1, 1e3, 1e6, 1e9) if span <= _LONGEST_SWEEP_S * n)
    origin_s = min((0.0, stamp / SECOND_NS), key=lambda origin_s: abs(seconds[0] - origin_s))
    if abs(seconds[0] - origin_s) <= _LONGEST_SWEEP_S:
        return (seconds - origin_s).astype(np.float32)
    # The points carry the sensor's own clock; drivers then stamp the cloud with its first point.
    return np.asarray(seconds - seconds.min(), np.float32)
