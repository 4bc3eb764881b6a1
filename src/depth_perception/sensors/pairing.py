"""Which sweep goes with which image. Time here is the sensors' stamps, never a clock."""

from collections import deque

from depth_perception.config import NONE, Config
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.frames import PlacedSweep
from depth_perception.sensors.stamps import Series

PATIENCE_NS = SECOND_NS // 2  # How far a sensor runs on before we stop waiting for another.
_USUAL_PERIOD_NS = SECOND_NS // 10
_MOST_LIDARS = 16


class Pairings:
    """One for each LiDAR that has been heard."""

    def __init__(self, config: Config) -> None:
        self._max_gap_s = config.lidar.max_gap_s
        self._expected = 0 if config.topics.lidar == NONE else max(len(config.topics.lidars), 1)
        self._heard: dict[Series, _Pairing] = {}
        self._unheard = _Pairing(self._max_gap_s)
        self._image_ns: int | None = None

    def image_arrived(self, stamp_ns: int) -> None:
        self._image_ns = stamp_ns
        for pairing in (self._unheard, *self._heard.values()):
            pairing.image_arrived(stamp_ns)

    def sweep_arrived(self, lidar: Series) -> None:
        self._of(lidar).sweep_arrived()

    def add(self, lidar: Series, placed: PlacedSweep) -> None:
        self._of(lidar).add(placed)

    def awaits(self, stamp_ns: int) -> bool:
        pairings = [*self._heard.values(), *[self._unheard] * (len(self._heard) < self._expected)]
        return self._expected > 0 and any(pairing.awaits(stamp_ns) for pairing in pairings)

    def nearest(self, stamp_ns: int) -> tuple[list[PlacedSweep], float | None]:
        """The sweeps for an image, and by how many seconds the nearest of all is earlier."""
        found = [self._heard[lidar].nearest(stamp_ns) for lidar in sorted(self._heard)]
        gaps_s = [gap_s for _, gap_s in found if gap_s is not None]
        return [placed for placed, _ in found if placed], min(gaps_s, key=abs, default=None)

    def _of(self, lidar: Series) -> "_Pairing":
        if lidar not in self._heard:
            if len(self._heard) == _MOST_LIDARS:
                del self._heard[next(iter(self._heard))]
            self._heard[lidar] = _Pairing(self._max_gap_s)
            if self._image_ns is not None:
                self._heard[lidar].image_arrived(self._image_ns)
        return self._heard[lidar]


class _Pairing:
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_ns = max_gap_s * SECOND_NS
        self._sweeps: deque[tuple[int, PlacedSweep]] = deque(maxlen=20)
        self._image_ns: int | None = None
        self._heard_at_ns: int | None = None  # The camera's time when a sweep last arrived.

    def image_arrived(self, stamp_ns: int) -> None:
        self._image_ns = stamp_ns
        if self._heard_at_ns is None:
            self._heard_at_ns = stamp_ns

    def sweep_arrived(self) -> None:
        self._heard_at_ns = self._image_ns

    def add(self, placed: PlacedSweep) -> None:
        self._sweeps.append((_moment_ns(placed.sweep), placed))

    def awaits(self, stamp_ns: int) -> bool:
        """Whether a sweep nearer to this stamp is likely to come."""
        if (self._image_ns or 0) - (self._heard_at_ns or 0) > PATIENCE_NS:
            return False
        if not self._sweeps:
            return True
        moments_ns = [moment_ns for moment_ns, _ in self._sweeps][-2:]
        period_ns = min(moments_ns[-1] - moments_ns[0] or _USUAL_PERIOD_NS, _USUAL_PERIOD_NS)
        return stamp_ns - moments_ns[-1] > period_ns / 2

    def nearest(self, stamp_ns: int) -> tuple[PlacedSweep | None, float | None]:
        """The sweep for an image if one is near enough, and by how many seconds it is earlier."""
        if not self._sweeps:
            return None, None
        moment_ns, placed = min(reversed(self._sweeps), key=lambda item: abs(item[0] - stamp_ns))
        near = abs(stamp_ns - moment_ns) <= self._max_gap_ns
        return placed if near else None, (stamp_ns - placed.sweep.stamp_ns) / SECOND_NS


def _moment_ns(sweep: Sweep) -> int:
    """A little short of the sweep's middle: a camera triggered with it gets it, not a tie."""
    if sweep.time_s is None or not len(sweep.time_s):
        return sweep.stamp_ns
    return sweep.stamp_ns + round(0.4 * float(sweep.time_s.min() + sweep.time_s.max()) * SECOND_NS)
