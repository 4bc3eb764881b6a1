"""Samples go in as they arrive; sweeps and images come out once their place is known."""

from collections import deque
from collections.abc import Iterator

from depth_perception.config import Config
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import (
    SECOND_NS,
    TIME_JUMP_NS,
    NoTransformError,
    Transform,
    TransformBuffer,
)
from depth_perception.sensors.broadcasts import Broadcasts
from depth_perception.sensors.clocks import Clocks, pose_series
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import EgoMotion, Pose
from depth_perception.sensors.frame_settings import FrameSettings
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu, Odometry
from depth_perception.sensors.pairing import PATIENCE_NS
from depth_perception.sensors.placing import Placed, Placer
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.stamps import Series, Timed, WildStamps, series_of
from depth_perception.sensors.topics import Sample

_MOST_WAITING = 64  # Stamps that stand still never run out of patience.
_NEW_ERA_NS = 3600 * SECOND_NS  # The maps keep their ages in float32.


class Rig:
    """What comes out depends on the order of the samples alone."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self._transforms = tree = TransformBuffer()
        self._given = FrameSettings(config.frames, problems)
        for link in self._given.links.values():
            tree.add(link)
        self._motion = EgoMotion(config, tree, problems)
        self._placer = Placer(config, tree, self._motion, problems)
        self._stamps, self._clocks = WildStamps(problems), Clocks(config, problems)
        self._broadcasts = Broadcasts(config)
        self._waiting: dict[Series, deque[Picture | Sweep]] = {}
        self._latest_ns: dict[str, int] = {}

    def add(self, sample: Sample | None) -> list[Placed]:
        """None ends a recording: nothing waits any longer."""
        timed: list[Timed] = []
        if sample is not None and not isinstance(sample, Lens):
            self._given.meet(sample)
        match sample:
            case None:
                self._given.name_unmet()
                timed = self._stamps.end()
            case Lens():
                self._placer.lens = sample
            case Transform() if sample.child in self._given.links:
                pass
            case Transform(static=True):
                self._motion.add_transform(sample)
            case Transform() if sample in self._broadcasts:
                pass
            case _:
                timed = self._stamps.add(sample)
        sensor, tree = self._placer.carrier(), self._transforms
        used = [
            s for s in timed if not isinstance(s, Imu | Range) or tree.connected(sensor, s.frame)
        ]
        strays = self._clocks.strays(used, pose_series(tree, sensor, self._config))
        for series in strays:
            self._waiting.pop(series, None)
        for each in timed:
            if series_of(each) not in strays:
                self._take(each)
        placed = list(self._release(ending=sample is None))
        for item in placed:
            if isinstance(item, Pose) and item.broadcast:
                self._broadcasts.add(item.broadcast)
        if sample is None:
            self._clocks = Clocks(self._config, self._problems)
        return placed

    def _take(self, sample: Timed) -> None:
        match sample:
            case Transform():
                self._motion.add_transform(sample)
            case Odometry():
                self._motion.add_odometry(sample.link)
            case Imu():
                self._motion.gravity.add(sample)
            case Picture() | Sweep():
                self._enqueue(sample)
        if not isinstance(sample, Transform | Imu):
            self._placer.arrived(sample)

    def _enqueue(self, sample: Picture | Sweep) -> None:
        series, now_ns = series_of(sample), sample.stamp_ns
        step_ns = now_ns - self._latest_ns.get(series[0], now_ns)
        if step_ns >= 0:  # A sensor that was away comes back to the time of the others.
            step_ns = max(now_ns - max(self._latest_ns.values(), default=now_ns), 0)
        if not -TIME_JUMP_NS <= step_ns <= _NEW_ERA_NS:
            way = f"{'back' if step_ns < 0 else 'forward'} by {abs(step_ns) / SECOND_NS:.1f} s"
            self._problems.add("maps reset", f"the sensors' stamps jumped {way}")
            self._waiting, self._latest_ns = {}, {}
            self._placer.restart()
            self._motion.restart()
        self._latest_ns[series[0]] = now_ns
        self._waiting.setdefault(series, deque()).append(sample)

    def _release(self, *, ending: bool) -> Iterator[Placed]:
        """Sweeps and images take turns, so that each image meets the sweeps of its own time."""
        while True:
            in_turn = sorted(
                self._waiting.items(), key=lambda it: (it[0][0] != "image", it[1][0].stamp_ns)
            )
            series = next((each for each, queue in in_turn if self._ready(queue, ending)), None)
            if series is None:
                return
            sample = self._waiting[series].popleft()
            if not self._waiting[series]:
                del self._waiting[series]
            try:
                if self._motion.source is None:
                    wanted = self._config.motion.source
                    raise NoTransformError(f"motion.source is '{wanted}', and it has given no pose")
                if isinstance(sample, Picture):
                    yield from self._placer.place_picture(sample)
                else:
                    yield from self._placer.place_sweep(sample)
            except NoTransformError as error:
                kind = "image" if isinstance(sample, Picture) else "sweep"
                self._problems.add(f"{kind} dropped", error)

    def _ready(self, waiting: deque[Picture | Sweep], ending: bool) -> bool:
        """Whether the oldest has all that it needs, or has waited long enough."""
        first = waiting[0]
        waited_ns = waiting[-1].stamp_ns - first.stamp_ns
        patient = not ending and waited_ns <= PATIENCE_NS and len(waiting) < _MOST_WAITING
        if isinstance(first, Picture):
            # A sweep that has arrived has its own limit of patience.
            arrived = len(self._waiting) > 1 and (ending or waited_ns <= 2 * PATIENCE_NS)
            if (patient or arrived) and self._placer.pairings.awaits(first.stamp_ns):
                return False
            if patient and self._placer.lens is None:
                return False
        awaited = self._placer.awaits_pose(first, patient=patient)
        return not (patient and awaited)
