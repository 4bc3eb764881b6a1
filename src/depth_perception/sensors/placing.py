"""Giving a sweep or an image, whose turn has come, its place in the world."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import NONE, Config
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.poses import invert, pose
from depth_perception.geometry.transforms import (
    SECOND_NS,
    NoTransformError,
    Transform,
    TransformBuffer,
)
from depth_perception.sensors.airborne import without_dust
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.deskew import deskew
from depth_perception.sensors.ego_motion import EgoMotion, Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Odometry
from depth_perception.sensors.mounting import Mounting
from depth_perception.sensors.optical import OpticalFrames
from depth_perception.sensors.origins import Origins
from depth_perception.sensors.pairing import PATIENCE_NS, Pairings
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.repeats import Copies, Repeats
from depth_perception.sensors.stamps import Series, series_of

Placed = Pose | PlacedSweep | Frame | Transform  # A static link that /tf_static lacks
_ABREAST_NS = SECOND_NS // 16
_FURTHEST_M = 5000.0


class Placer:
    """`place_sweep` and `place_picture` raise NoTransformError for what has no place."""

    def __init__(
        self, config: Config, transforms: TransformBuffer, motion: EgoMotion, problems: Problems
    ) -> None:
        self._config, self._transforms = config, transforms
        self._motion, self._problems = motion, problems
        self._mounting = Mounting(config, transforms, motion.gravity, problems)
        self._optical = OpticalFrames(config, transforms, motion.gravity, problems)
        self._origins = Origins(config, transforms, problems)
        self._repeats, self._copies = Repeats(), Copies(problems)
        self.lens: Lens | None = None
        self._sweep: Sweep | None = None  # The latest to arrive
        self.restart()

    def restart(self) -> None:
        self.pairings = Pairings(self._config)
        self._lead: tuple[Series, int] | None = None  # The LiDAR that paces the pose, and its time

    def arrived(self, sample: Odometry | Range | Picture | Sweep) -> None:
        match sample:
            case Odometry():
                self._origins.odometry = sample.link.parent, sample.link.child
            case Range():
                self._mounting.add(sample)
            case Picture():
                self._origins.camera = self._optical.of(sample, self._sweep, final=False)
                self.pairings.image_arrived(sample.stamp_ns)
            case Sweep():
                self._sweep = sample
                self.pairings.sweep_arrived(series_of(sample))

    def carrier(self) -> str:
        """A frame that rides on the vehicle."""
        return self._lidar_carrier() or self._origins.camera or self._config.frames.base

    def awaits_pose(self, sample: Picture | Sweep, *, patient: bool) -> bool:
        """Whether its pose has yet to come. This settles on the source of poses."""
        motion, lidar = self._motion, self._lidar_carrier()
        frame = sample.frame if isinstance(sample, Picture) else self._origins.carrier(sample.frame)
        # A cloud that stands still in the world says nothing of the vehicle's motion.
        has_lidar = self._sweep is not None and lidar == self._sweep.frame
        camera = self._origins.camera
        if not motion.choose(lidar or frame, camera, has_lidar=has_lidar, patient=patient):
            return True
        if isinstance(sample, Sweep) and motion.source == "lidar" and self._overtakes(sample):
            return True
        try:
            return motion.awaits(frame, sample.stamp_ns)
        except NoTransformError:
            return True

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

    def place_sweep(self, sent: Sweep) -> Iterator[Placed]:
        motion, camera, series = self._motion, self._origins.camera, series_of(sent)
        if motion.source in ("lidar", NONE) and self._copies.is_copy(sent):
            return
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
        name = f"{sent.frame} {sent.unit + 1}"
        placed = PlacedSweep(sweep, vehicle, origin_m, deskew(sweep, origin_from_lidar), name)
        placed = replace(placed, frozen=self._repeats.is_frozen(placed))
        self.pairings.add(series, placed)
        if leads:
            self._lead = series, sweep.stamp_ns
            yield vehicle
        yield placed

    def place_picture(self, picture: Picture) -> Iterator[Placed]:
        if self.lens is None:
            raise NoTransformError(
                "no valid CameraInfo has arrived; camera.calibration takes a file"
            )
        motion, stamp_ns = self._motion, picture.stamp_ns
        camera = self._origins.camera = self._optical.of(picture, self._sweep, final=True)
        picture = replace(picture, frame=camera)
        while self._optical.unpublished:
            yield self._optical.unpublished.pop()
        sweeps, gap_s = self.pairings.nearest(stamp_ns)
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
            yield Frame(picture, self.lens, lidar.pose, odom_from_camera, lidar, mount, (*others,))
            return
        sweeps = [each for each in sweeps if each.pose.epoch == motion.epoch]
        if not sweeps:
            motion.observe(stamp_ns, None, camera)
        odom_from_camera = motion.odom_from(camera, stamp_ns)
        vehicle = motion.pose(stamp_ns, camera)
        if not sweeps:
            yield vehicle
        odometry = None if vehicle.source == NONE else odom_from_camera
        mount = self._mounting.at(camera, stamp_ns, odometry)
        first = sweeps[0] if sweeps else None
        yield Frame(picture, self.lens, vehicle, odom_from_camera, first, mount, (*sweeps[1:],))
