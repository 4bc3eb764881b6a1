"""Samples go in as they arrive; sweeps and images come out once their place is known."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import NONE, Config
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.poses import invert, pose
from depth_perception.geometry.transforms import (
    SECOND_NS,
    TIME_JUMP_NS,
    NoTransformError,
    Transform,
    TransformBuffer,
)
from depth_perception.sensors.airborne import without_dust
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.clocks import Clocks, pose_series
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.deskew import deskew
from depth_perception.sensors.ego_motion import EgoMotion, Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu, Odometry
from depth_perception.sensors.mounting import Mounting
from depth_perception.sensors.optical import OpticalFrames
from depth_perception.sensors.origins import Origins
from depth_perception.sensors.pairing import PATIENCE_NS, Pairings
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.stamps import Series, Timed, WildStamps, series_of
from depth_perception.sensors.topics import Sample, offset_ns

Placed = Pose | PlacedSweep | Frame | Transform  # A static link that /tf_static lacks
_MOST_WAITING = 64  # Stamps that stand still never run out of patience.
_NEW_ERA_NS = 3600 * SECOND_NS  # The maps keep their ages in float32.
_ABREAST_NS = SECOND_NS // 16
_FURTHEST_M = 5000.0


class Rig:
    """What comes out depends on the order of the samples alone."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self._transforms = tree = TransformBuffer()
        self._given = static_links(config.frames.static)
        for link in self._given.values():
            tree.add(link)
        self._motion = EgoMotion(config, tree, problems)
        self._mounting = Mounting(config, tree, self._motion.gravity, problems)
        self._optical = OpticalFrames(config, tree, self._motion.gravity, problems)
        self._origins = Origins(config, tree, problems)
        self._stamps, self._clocks = WildStamps(problems), Clocks(config, problems)
        self._tf_offset_ns = offset_ns("tf", config)
        self._echoes: deque[tuple[int, str]] = deque(maxlen=100)
        self._lens: Lens | None = None
        self._sweep: Sweep | None = None  # The latest to arrive
        self._forget()

    def add(self, sample: Sample | None) -> list[Placed]:
        """None ends a recording: nothing waits any longer."""
        timed: list[Timed] = []
        match sample:
            case None:
                timed = self._stamps.end()
            case Lens():
                self._lens = sample
            case Transform() if sample.child in self._given:
                pass
            case Transform(static=True):
                self._motion.add_transform(sample)
            case Transform() if (sample.stamp_ns, sample.child) in self._echoes:
                pass
            case _:
                timed = self._stamps.add(sample)
        sensor = self._lidar_carrier() or self._origins.camera or self._config.frames.base
        tree = self._transforms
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
        if sample is None:
            self._clocks = Clocks(self._config, self._problems)
        return placed

    def _take(self, sample: Timed) -> None:
        match sample:
            case Transform():
                self._motion.add_transform(sample)
            case Odometry():
                self._origins.odometry = sample.link.parent, sample.link.child
                self._motion.add_odometry(sample.link)
            case Imu():
                self._motion.gravity.add(sample)
            case Range():
                self._mounting.add(sample)
            case Picture():
                self._enqueue(sample)
                self._origins.camera = self._optical.of(sample, self._sweep, final=False)
                self._pairings.image_arrived(sample.stamp_ns)
            case Sweep():
                self._enqueue(sample)
                self._sweep = sample
                self._pairings.sweep_arrived(series_of(sample))

    def _forget(self) -> None:
        self._waiting: dict[Series, deque[Picture | Sweep]] = {}
        self._pairings = Pairings(self._config)
        self._latest_ns: dict[str, int] = {}
        self._lead: tuple[Series, int] | None = None  # The LiDAR that paces the pose, and its time

    def _enqueue(self, sample: Picture | Sweep) -> None:
        series, now_ns = series_of(sample), sample.stamp_ns
        step_ns = now_ns - self._latest_ns.get(series[0], now_ns)
        if step_ns >= 0:  # A sensor that was away comes back to the time of the others.
            step_ns = max(now_ns - max(self._latest_ns.values(), default=now_ns), 0)
        if not -TIME_JUMP_NS <= step_ns <= _NEW_ERA_NS:
            way = f"{'back' if step_ns < 0 else 'forward'} by {abs(step_ns) / SECOND_NS:.1f} s"
            self._problems.add("maps reset", f"the sensors' stamps jumped {way}")
            self._forget()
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
                    yield from self._place_picture(sample)
                else:
                    yield from self._place_sweep(sample)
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
            if (patient or arrived) and self._pairings.awaits(first.stamp_ns):
                return False
            if patient and self._lens is None:
                return False
        frame = first.frame if isinstance(first, Picture) else self._origins.carrier(first.frame)
        lidar = self._lidar_carrier()
        # A cloud that stands still in the world says nothing of the vehicle's motion.
        has_lidar = self._sweep is not None and lidar == self._sweep.frame
        if not self._motion.choose(lidar or frame, has_lidar=has_lidar, patient=patient):
            return not patient
        if isinstance(first, Sweep) and self._motion.source == "lidar" and self._overtakes(first):
            return not patient
        try:
            return not (patient and self._motion.awaits(frame, first.stamp_ns))
        except NoTransformError:
            return not patient

    def _lidar_carrier(self) -> str | None:
        return self._origins.carrier(self._sweep.frame) if self._sweep else None

    def _overtakes(self, sweep: Sweep, by_ns: int = _ABREAST_NS) -> bool:
        """Whether it comes from another LiDAR than the lead, and is newer than the lead's last."""
        if self._lead is None:
            return sweep.unit > 0
        return series_of(sweep) != self._lead[0] and sweep.stamp_ns > self._lead[1] + by_ns

    def _in_own_frame(self, sweep: Sweep) -> Sweep:
        """Less the returns that cannot be meant."""
        carrier, stamp_ns = self._origins.carrier(sweep.frame), sweep.stamp_ns
        if self._motion.source == "odometry" and sweep.frame == self._origins.odometry[0]:
            carrier_from_cloud = invert(self._motion.odom_from(carrier, stamp_ns))
        else:
            carrier_from_cloud = self._transforms.lookup(carrier, sweep.frame, stamp_ns)
        sweep = self._origins.at_lidar(sweep, carrier, carrier_from_cloud)
        sweep = replace(sweep, points_m=sweep.points_m.astype(np.float32, copy=False))
        range_m2 = np.einsum("ij,ij->i", sweep.points_m, sweep.points_m)
        meant = (range_m2 >= self._config.lidar.min_range_m**2) & (range_m2 < _FURTHEST_M**2)
        return without_dust(sweep.select(meant))

    def _place_sweep(self, sent: Sweep) -> Iterator[Placed]:
        motion, camera, series = self._motion, self._origins.camera, series_of(sent)
        sweep = self._in_own_frame(sent)
        if sweep.time_s is None and len(sweep.points_m) > 1:
            self._problems.notice("sweeps are not deskewed", "their points bear no times")
        away_ns = _ABREAST_NS if motion.source == "lidar" else PATIENCE_NS
        leads = not self._lead or self._lead[0] == series or self._overtakes(sent, away_ns)
        if motion.source in ("tf", "odometry"):
            motion.observe(sweep.stamp_ns, sweep, camera)
        else:
            landmarks = self._origins.without_body(sweep) if leads else None
            motion.observe(sweep.stamp_ns, landmarks, camera)
        origin_m = motion.odom_from(sweep.frame, sweep.stamp_ns)[:3, 3]
        origin_from_odom = pose(np.eye(3), -origin_m)

        def origin_from_lidar(stamp_ns: int) -> Floats:
            return origin_from_odom @ motion.odom_from(sweep.frame, stamp_ns)

        vehicle = motion.pose(sweep.stamp_ns, camera)
        placed = PlacedSweep(sweep, vehicle, origin_m, deskew(sweep, origin_from_lidar))
        self._pairings.add(series, placed)
        if leads:
            self._lead = series, sweep.stamp_ns
            yield self._told(vehicle)
        yield placed

    def _place_picture(self, picture: Picture) -> Iterator[Placed]:
        if self._lens is None:
            raise NoTransformError(
                "no valid CameraInfo has arrived; camera.calibration takes a file"
            )
        motion, stamp_ns = self._motion, picture.stamp_ns
        camera = self._origins.camera = self._optical.of(picture, self._sweep, final=True)
        picture = replace(picture, frame=camera)
        while self._optical.unpublished:
            yield self._optical.unpublished.pop()
        sweeps, gap_s = self._pairings.nearest(stamp_ns)
        if not sweeps and gap_s is not None:
            self._problems.add(
                "image without LiDAR",
                f"the nearest sweep is {abs(gap_s):.3f} s {'earlier' if gap_s > 0 else 'later'}; "
                "if the clocks differ, set lidar.time_offset_s",
            )
        if sweeps and sweeps[0].pose.source == NONE:  # Such poses are one place in every epoch.
            lidar, *others = (each for each in sweeps if each.pose.source == NONE)
            link = lidar.pose.link
            camera_in_base = self._transforms.lookup(link.child, camera, stamp_ns)
            odom_from_camera: Floats = link.parent_from_child @ camera_in_base
            mount = self._mounting.at(camera, stamp_ns, None)
            yield Frame(picture, self._lens, lidar.pose, odom_from_camera, lidar, mount, (*others,))
            return
        sweeps = [each for each in sweeps if each.pose.epoch == motion.epoch]
        if not sweeps:
            motion.observe(stamp_ns, None, camera)
        odom_from_camera = motion.odom_from(camera, stamp_ns)
        vehicle = motion.pose(stamp_ns, camera)
        if not sweeps:
            yield self._told(vehicle)
        odometry = None if vehicle.source == NONE else odom_from_camera
        mount = self._mounting.at(camera, stamp_ns, odometry)
        first = sweeps[0] if sweeps else None
        yield Frame(picture, self._lens, vehicle, odom_from_camera, first, mount, (*sweeps[1:],))

    def _told(self, vehicle: Pose) -> Pose:
        """A broadcast comes back on /tf, and would not be known again with the offset added."""
        if self._tf_offset_ns and (link := vehicle.broadcast):
            self._echoes.append((link.stamp_ns + self._tf_offset_ns, link.child))
        return vehicle
