"""Where the vehicle is: from /tf, an Odometry topic, the LiDAR, or for one frame at a time."""

from contextlib import suppress
from dataclasses import dataclass
from secrets import randbits

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import AUTO, Config
from depth_perception.geometry import poses
from depth_perception.geometry.transforms import (
    SECOND_NS,
    NoTransformError,
    Track,
    Transform,
    TransformBuffer,
)
from depth_perception.sensors.body import find_body
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.continuity import Continuity, JumpError
from depth_perception.sensors.gravity import Gravity, levelling
from depth_perception.sensors.lidar_odometry import LEAST_POINTS, GapError, LidarOdometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.upright import require_right_way_up, require_upright

LEVEL_FRAME = "level"
UNLINKED = "sensor not placed"
_TWIST_NS = SECOND_NS // 10
_UNTIL = "until there is a pose, maps hold one frame"
_SLIDES = (
    f"the LiDAR odometry slides, as on a bare road, and needs wheel or GNSS odometry; {_UNTIL}"
)


@dataclass(frozen=True)
class Pose:
    """The vehicle at one stamp."""

    link: Transform  # From the maps' frame to the vehicle's
    source: str  # "tf", "odometry", "lidar" or "none"
    epoch: int  # Poses of different epochs cannot be compared
    heading_rad: float
    twist: Floats  # (6,) m/s and rad/s, in the vehicle's frame
    broadcast: Transform | None  # What /tf lacks to connect the two frames
    fault: str = ""  # Why it cannot be compared with any other, if the rig should have a pose
    unlinked: bool = False  # The vehicle has a frame, and nothing links the sensors to it


@dataclass(frozen=True)
class _Loss:
    """A source that has stopped."""

    source: str
    frame: str
    stamp_ns: int
    cause: str


class EgoMotion:
    """While its source is silent, each sweep or image stands alone in a level frame."""

    def __init__(self, config: Config, transforms: TransformBuffer, problems: Problems) -> None:
        self._frames, self._wanted = config.frames, config.motion.source
        self._transforms, self._problems = transforms, problems
        self._topic: tuple[Transform, Track] | None = None
        self.gravity = Gravity(transforms)
        self.source: str | None = None
        self._frame = LEVEL_FRAME
        self._base = self._frames.base
        self._upright: str | None = None  # The frame that has been found to have z up
        self._imu_agrees = self._gave_way = False
        self._twist: Floats = np.zeros(6)
        self.restart()

    def restart(self) -> None:
        """Forget the past, as when time starts anew."""
        self._lost: _Loss | None = None
        self._has_worked = False
        self._continuity = Continuity()
        self._resume: Floats = np.eye(4)  # Where the LiDAR odometry last was.
        self._new_epoch()

    def _new_epoch(self) -> None:
        """Start a new epoch. It is random so that it differs from those of a killed process."""
        self.epoch = randbits(63)
        self._lidar: LidarOdometry | None = None
        self._level: Floats | None = None

    def add_transform(self, link: Transform) -> None:
        self._transforms.add(link)
        chain = self._transforms.ancestors(self._base)
        used = self.source == "tf" and self._frame in chain
        if used and not link.static and link.child in chain[: chain.index(self._frame)]:
            self._continuity.add(link)

    def add_odometry(self, link: Transform) -> None:
        if self._topic is None:
            self._topic = link, Track("the odometry topic")
        self._topic[1].add(link.stamp_ns, link.parent_from_child)
        if self.source == "odometry":
            self._continuity.add(link)

    def choose(self, sensor: str, camera: str | None, *, has_lidar: bool, patient: bool) -> bool:
        """Settle on the best source for the rig that carries the frame `sensor`.

        False if there is none yet. While `patient`, a better source may still appear.
        """
        tree, odom = self._transforms, self._frames.odom
        self._base, self._root, moves_in = find_body(tree, self._frames, sensor, camera)
        pinned = tree.body(odom)[0] == self._root and odom in tree  # By static links alone
        by_tf = odom if tree.connected(odom, self._base) else moves_in
        frames = {
            "tf": None if pinned and self._topic and self._wanted == AUTO else by_tf,
            "odometry": self._topic and (self._topic[0].parent or odom),
            "lidar": odom if has_lidar else None,
            "none": LEVEL_FRAME,
        }
        if lost := self._lost:
            better = self._wanted == AUTO and lost.source == "lidar"
            if not (better and (frames["tf"] or frames["odometry"])) and self._silent(lost):
                return True
            self._lost = None
        if self._wanted != AUTO:
            source: str = self._wanted
        elif self.source == "lidar" and not (frames["tf"] or frames["odometry"]):
            source = "lidar"
        else:
            source = next(name for name, frame in frames.items() if frame)
            if patient and self.source is None and source in ("lidar", "none"):
                return False
        frame = frames[source]
        if not frame:
            return False
        if self.source and (source, frame) != (self.source, self._frame):
            self._new_epoch()
        self._gave_way |= source == "tf" and self.source in ("odometry", "lidar")
        self.source, self._frame = source, str(frame)
        if pinned and source == "tf" and self._wanted == AUTO:
            self._problems.notice(
                "the vehicle is taken to stand still",
                f"its link to '{odom}' is static; if it moves, set motion.source to lidar",
            )
        return True

    def awaits(self, sensor: str, stamp_ns: int) -> bool:
        """Whether the pose of `sensor` at this time has yet to arrive."""
        if self.source == "odometry" and self._topic and (self._topic[1].end_ns or 0) < stamp_ns:
            return True
        top = self._frame if self.source == "tf" else self._base
        return self._transforms.awaits(top, sensor, stamp_ns)

    def observe(self, stamp_ns: int, sweep: Sweep | None, camera: str | None) -> None:
        """Move on to a sweep, or to an image that has none."""
        if self._is_unlinked():
            self._problems.add(
                UNLINKED,
                f"nothing links '{self._base}' to '{self._frames.base}', so advice is stop; "
                "publish /tf_static, or set frames.static or frames.base",
            )
        lost = self._lost
        if lost and lost.source == "lidar" and sweep and len(sweep.points_m) >= LEAST_POINTS:
            self.source, self._frame = lost.source, lost.frame
            self._lost = None
            self._new_epoch()
        if jump := self._continuity.passed(stamp_ns):
            self._problems.add("odometry jumped", f"{jump.text}; the maps start afresh")
            self._new_epoch()
        if self.source in ("lidar", "none") and not self._imu_agrees:
            self._require_imu_to_agree(stamp_ns, camera)
        if self.source == "lidar" and sweep:
            self._register(sweep, camera)
        if self.source != "none":
            self._check(stamp_ns, sweep)
        if self.source in ("tf", "odometry") and self._upright != self._frame:
            self._require_upright(stamp_ns, camera)
        if self.source == "none":
            self._new_epoch()
            self._level = poses.pose(levelling(self._initial_up(stamp_ns, camera)))

    def _is_unlinked(self) -> bool:
        return self._base != self._frames.base and self._frames.base in self._transforms

    def _register(self, sweep: Sweep, camera: str | None) -> None:
        stamp_ns = sweep.stamp_ns
        self._lidar = self._lidar or LidarOdometry(self._initial_up(stamp_ns, camera), self._resume)
        base_from_lidar = self._transforms.lookup(self._base, sweep.frame, stamp_ns)
        imu = self.gravity.readings(self._base, stamp_ns - SECOND_NS, stamp_ns + SECOND_NS)
        slid = self._lidar.slides
        try:
            tipped = self._lidar.add(sweep, base_from_lidar, imu)
        except GapError as error:
            self._lose(error, stamp_ns)
            return
        if self._lidar.gyro.failures > 2:
            self._problems.notice(
                "the gyroscope is not used",
                "the LiDAR does not bear out its turns; it must be in rad/s, and mounted as stated",
            )
        if tipped or slid != self._lidar.slides:
            self.epoch = randbits(63)
        if self._lidar.slides and not slid:
            self._problems.add("pose lost", _SLIDES)
        self._resume = self._lidar.latest

    def _check(self, stamp_ns: int, sweep: Sweep | None) -> None:
        """A source that has never given a pose is set up wrongly, which must not be passed over."""
        lasts_s = 0.0 if sweep is None or sweep.time_s is None else sweep.time_s.max(initial=0)
        end_ns = stamp_ns + round(float(lasts_s) * SECOND_NS)
        try:
            self.odom_from(self._base, end_ns)
            self._has_worked = True
        except NoTransformError as error:
            if not self._has_worked or isinstance(error, JumpError):
                raise
            self._lose(error, end_ns)

    def _lose(self, error: NoTransformError, stamp_ns: int) -> None:
        cause = f"{error}; {_UNTIL}"
        if self._gave_way:
            cause += "; if two of these nodes run on one vehicle, set motion.source to tf in one"
        self._problems.add("pose lost", cause)
        self._lost = _Loss(str(self.source), self._frame, stamp_ns, cause)
        self.source, self._frame = "none", LEVEL_FRAME

    def _require_upright(self, stamp_ns: int, camera: str | None) -> None:
        turn = self.odom_from(self._base, stamp_ns)[:3, :3]
        up = self.gravity.up(self._base, stamp_ns)
        by_body, by_camera = turn[:, 2] if self._base == self._frames.base else None, None
        if camera and self._transforms.connected(self._base, camera):
            by_camera = -self.odom_from(camera, stamp_ns)[:3, 1]
        require_upright(self._frame, turn @ up.direction if up else None, by_body, by_camera)
        self._upright = self._frame if up else None

    def _require_imu_to_agree(self, stamp_ns: int, camera: str | None) -> None:
        """A sensor that stands in for the base frame may be mounted any way up."""
        tree, base = self._transforms, self._base
        if base == self._frames.base and (up := self.gravity.up(base, stamp_ns)):
            seen = camera and tree.connected(base, camera)
            by_camera = -tree.lookup(base, camera, stamp_ns)[:3, 1] if camera and seen else None
            require_right_way_up(base, up.direction, by_camera)
            self._imu_agrees = True

    def _silent(self, lost: _Loss) -> bool:
        if lost.source == "odometry" and self._topic:
            return (self._topic[1].end_ns or 0) < lost.stamp_ns
        if lost.source == "tf" and self._transforms.connected(lost.frame, self._base):
            return self._transforms.awaits(lost.frame, self._base, lost.stamp_ns)
        return lost.source == "lidar"

    def odom_from(self, frame: str, stamp_ns: int) -> Floats:
        """The pose of any frame of the vehicle, in the maps' frame."""
        if self.source in ("tf", "odometry"):
            self._continuity.require(stamp_ns)
        if self.source == "tf":
            return self._transforms.lookup(self._frame, frame, stamp_ns)
        if self.source == "odometry" and self._topic:
            first, track = self._topic
            child = first.child or self._base
            return track.at(stamp_ns) @ self._transforms.lookup(child, frame, stamp_ns)
        pose = self._lidar.track.at(stamp_ns) if self._lidar else self._level
        if pose is None:
            raise NoTransformError("the LiDAR odometry has had no sweep yet")
        return pose @ self._transforms.lookup(self._base, frame, stamp_ns)

    def pose(self, stamp_ns: int, camera: str | None) -> Pose:
        now = self.odom_from(self._base, stamp_ns)
        forward = now[:3, 0]
        if self._base != self._frames.base and camera:  # A sensor's x can point anywhere.
            with suppress(NoTransformError):
                forward = self.odom_from(camera, stamp_ns)[:3, 2]
        twist = self._twist = self._twist_at(stamp_ns, now)
        broadcast, frame, fault = None, self._frame, self._lost.cause if self._lost else ""
        if self._lidar and self._lidar.slides:
            frame, fault = LEVEL_FRAME, _SLIDES
        unlinked = self._root != frame and not self._transforms.body(self._root)[1]
        if self.source != "tf" and unlinked:
            odom_from_root = self.odom_from(self._root, stamp_ns)
            broadcast = Transform(stamp_ns, frame, self._root, odom_from_root)
        link = Transform(stamp_ns, frame, self._base, now)
        heading_rad = float(np.arctan2(forward[1], forward[0]))
        moving = heading_rad, twist, broadcast
        return Pose(link, str(self.source), self.epoch, *moving, fault, self._is_unlinked())

    def _twist_at(self, stamp_ns: int, now: Floats) -> Floats:
        try:
            step = poses.invert(self.odom_from(self._base, stamp_ns - _TWIST_NS)) @ now
        except NoTransformError as error:
            return self._twist if isinstance(error, JumpError) else np.zeros(6)
        return np.asarray(np.r_[step[:3, 3], poses.rotation_vector(step)] * SECOND_NS / _TWIST_NS)

    def _initial_up(self, stamp_ns: int, camera: str | None) -> Floats:
        up = self.gravity.up(self._base, stamp_ns)
        # In a jolt the accelerometer can be 20 degrees off, which is more than a vehicle leans.
        if up and not (up.jolted and self._base == self._frames.base):
            return up.direction
        return np.array([0.0, -1, 0] if self._base == camera else [0.0, 0, 1])
