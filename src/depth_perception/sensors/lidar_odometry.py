"""Pose from the sweeps themselves, by KISS-ICP, steadied and kept level by the IMU."""

from math import radians

import numpy as np
from kiss_icp.config import KISSConfig
from kiss_icp.kiss_icp import KissICP
from kiss_icp.voxelization import voxel_down_sample

from depth_perception.arrays import Floats
from depth_perception.geometry.poses import from_rotation_vector, pose, rotation_vector
from depth_perception.geometry.transforms import SECOND_NS, NoTransformError, Track
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.deskew import deskew, knots_ns
from depth_perception.sensors.gravity import Readings, levelling
from depth_perception.sensors.gyro import GyroTrial, turned_rad
from depth_perception.sensors.landmarks import landmarks, standing
from depth_perception.sensors.vertical import Vertical

LEAST_POINTS = 100
_LEVELLING_S = 4.0
_SURE_RAD = radians(0.7)
_ASKEW_RAD = radians(1.5)
_MAP_M, _STANDING_M, _GROUND_M = 0.5, 1.5, 4.5  # Between the points that are kept
_LEAST_LANDMARKS, _LANDMARKS_TO_START = 80, 120
_AMPLE_LANDMARKS, _AMPLE_NS = 300, SECOND_NS // 2  # So many do not vanish sooner.
_MOST_GAP_NS = 3 * SECOND_NS // 2  # By then the vehicle may have stopped, or turned.


class GapError(NoTransformError):
    """Too long has passed for registration to know where to look."""


class LidarOdometry:
    """`track` holds `odom_from_base`, which starts with this tilt, at the place and heading of
    `start`.
    """

    def __init__(self, up: Floats, start: Floats) -> None:
        config = KISSConfig()
        config.mapping.voxel_size = config.data.max_range / 100  # Its documented default.
        # Its own deskewing knows no gyroscope, and assumes that a sweep fills its whole period.
        config.data.deskew = False
        self._icp = KissICP(config)
        self._icp.voxelize = self._thinned
        self.track = Track("the LiDAR odometry")
        self._icp_track = Track("the LiDAR odometry")
        heading = from_rotation_vector(np.array([0, 0, np.arctan2(start[1, 0], start[0, 0])]))
        self._odom_from_icp = pose(heading @ levelling(up), start[:3, 3])
        self._vertical = Vertical()
        self.gyro = GyroTrial()
        self._levelled = False
        self._last_ns: int | None = None
        self._ample_until_ns = 0
        self.slides = False  # The pose is a guess: good enough to deskew by, but not to map by.
        self._twist: Floats = np.zeros((2, 3))  # m/s and rad/s, in the base frame

    @property
    def latest(self) -> Floats:
        return np.asarray(self._odom_from_icp @ self._icp.last_pose)

    def add(self, sweep: Sweep, base_from_lidar: Floats, imu: Readings | None) -> bool:
        """`imu` is in the base frame. True if the odometry's frame has been tipped at a stroke."""
        knots = knots_ns(sweep)
        # Registered at either end, an error of speed moves the pose, and that feeds back.
        now_ns, last_ns = knots[len(knots) // 2], self._last_ns
        if last_ns is not None and (now_ns <= last_ns or len(sweep.points_m) < LEAST_POINTS):
            return False
        if last_ns is not None and now_ns - last_ns > _MOST_GAP_NS:
            raise GapError(f"the LiDAR odometry had no sweep for {(now_ns - last_ns) / 1e9:.1f} s")
        told_rad = turned_rad(imu, last_ns or knots[0], now_ns)
        gyro = imu if self.gyro.believes(told_rad) else None
        points_m = deskew(sweep, lambda t: self._predict(now_ns, t, gyro) @ base_from_lidar)
        self._count_landmarks(points_m, now_ns)
        self._icp.last_delta = self._predict(last_ns or now_ns, now_ns, gyro)
        self._icp.register_frame(points_m.astype(np.float64), np.empty(0))
        self._last_ns = now_ns
        elapsed_s = (now_ns - (last_ns or now_ns)) / SECOND_NS
        if elapsed_s:
            step = self._icp.last_delta
            self._twist = np.array([step[:3, 3], rotation_vector(step)]) / elapsed_s
            self.gyro.judge(told_rad, rotation_vector(step))
        poses = {t: self._icp.last_pose @ self._predict(now_ns, t, gyro) for t in knots}
        for stamp_ns, icp_from_base in poses.items():
            self._icp_track.add(stamp_ns, icp_from_base)
        tipped = imu is not None and elapsed_s > 0 and self._level(imu, now_ns, elapsed_s)
        if tipped:
            self.track = Track("the LiDAR odometry")
        for stamp_ns, icp_from_base in poses.items():
            self.track.add(stamp_ns, self._odom_from_icp @ icp_from_base)
        return tipped

    def _thinned(self, points_m: Floats) -> tuple[Floats, Floats]:
        """Those to register, and those to add to the map.

        Rings on open ground move with the sensor and pull towards standing still, so few are kept.
        """
        mapped_m = voxel_down_sample(points_m, _MAP_M)
        stands = standing(mapped_m @ self.latest[:3, :3].T)
        parts = (mapped_m[stands], _STANDING_M), (mapped_m[~stands], _GROUND_M)
        return np.vstack([voxel_down_sample(*part) for part in parts]), mapped_m

    def _count_landmarks(self, points_m: Floats, now_ns: int) -> None:
        if now_ns < self._ample_until_ns:
            return
        count = landmarks(voxel_down_sample(points_m @ self.latest[:3, :3].T, _MAP_M))
        self.slides = count < (_LANDMARKS_TO_START if self.slides else _LEAST_LANDMARKS)
        self._ample_until_ns = now_ns + _AMPLE_NS * (count >= _AMPLE_LANDMARKS)

    def _predict(self, start_ns: int, end_ns: int, imu: Readings | None) -> Floats:
        """The base at `end_ns`, seen from where it is at `start_ns`."""
        moved_m, coasted_rad = self._twist * (end_ns - start_ns) / SECOND_NS
        told_rad = turned_rad(imu, start_ns, end_ns)
        return pose(from_rotation_vector(coasted_rad if told_rad is None else told_rad), moved_m)

    def _level(self, imu: Readings, now_ns: int, elapsed_s: float) -> bool:
        """Turn the frame about the vehicle: at once if it began askew, and otherwise slowly."""
        if (found := self._up_in_icp(imu, now_ns, elapsed_s)) is None:
            return False
        up, sigma_rad = self._odom_from_icp[:3, :3] @ found[0], found[1]
        tilt_rad = float(np.arctan2(np.hypot(up[0], up[1]), up[2]))
        tipped = not self._levelled and tilt_rad > max(_ASKEW_RAD, 3 * sigma_rad)
        self._levelled |= tipped or sigma_rad <= _SURE_RAD
        trust = (_SURE_RAD / max(sigma_rad, _SURE_RAD)) ** 2
        rotation = levelling(up, 1 if tipped else min(trust * elapsed_s / _LEVELLING_S, 1))
        vehicle_m = self.latest[:3, 3]
        self._odom_from_icp = pose(rotation, vehicle_m - rotation @ vehicle_m) @ self._odom_from_icp
        return tipped

    def _up_in_icp(
        self, imu: Readings, now_ns: int, elapsed_s: float
    ) -> tuple[Floats, float] | None:
        """The direction, and its standard deviation in radians."""
        off_ns = imu.stamps_ns - now_ns
        recent = np.flatnonzero(np.abs(off_ns) <= min(elapsed_s, 0.2) * SECOND_NS)
        if imu.up is not None and len(recent):
            nearest = np.abs(off_ns).argmin()
            return self._icp_track.at(int(imu.stamps_ns[nearest]))[:3, :3] @ imu.up[nearest], 0.0
        if imu.force_g is None:
            return None
        for index, stamp_ns in zip(recent, imu.stamps_ns[recent].tolist(), strict=True):
            if self._vertical.end_ns < stamp_ns <= now_ns:
                rotation = self._icp_track.at(stamp_ns)[:3, :3]
                self._vertical.add_force(stamp_ns, rotation @ imu.force_g[index])
        self._vertical.add_place(now_ns, (self._icp.last_pose @ np.append(imu.position_m, 1))[:3])
        return self._vertical.estimate()
