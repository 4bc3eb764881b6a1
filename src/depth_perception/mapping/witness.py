"""Sweeps and depth maps become evidence."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from depth_perception.arrays import Floats, Mask, kernel
from depth_perception.config import AUTO, NONE, Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.mapping.evidence import Evidence, Vehicle
from depth_perception.mapping.label_view import LabelView
from depth_perception.mapping.sight import COLUMNS, ROWS, nearest_returns, sight
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.repeats import LIDAR_FROZEN

_LIDAR_SIGMA_M = 0.03
_CAMERA_POINTS = 40_000
_LEAST_ANSWERED = 0.05  # Of the directions that ever have. A ground vehicle always sees ground.
_MOVED_M = 0.5
_SKY_STEP_RAD = 0.01  # Finer than any direction of a sight.


class Witness:
    """`sweep` and `image` may run on different threads."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._body, self._base, self._problems = config.vehicle, config.frames.base, problems
        self._blind_start_m = 0 if config.vehicle.flies else config.planner.blind_start_m
        self._scanned: dict[str, Mask] = {}  # By LiDAR: the directions that have ever answered.
        self._resets = self._faulty_ns = 0
        self._needs_lidar = config.topics.lidar not in (AUTO, NONE)
        self._start: Pose | None = None
        self._moved = False

    def reset(self) -> None:
        """Later evidence begins new maps, wherever they are kept."""
        self._needs_lidar, self._start, self._moved = False, None, False
        self._resets += 1

    def doubt_start(self) -> None:
        """Nobody has checked the blind zone, as when a process has been respawned."""
        self._moved = True

    def sweep(self, placed: PlacedSweep) -> Evidence:
        sweep, pose = placed.sweep, placed.pose
        origin_m, rays_m = placed.origin_m, placed.rays_m
        nearest_m = nearest_returns(_base_from_odom(pose), rays_m)
        scanned = self._scanned.setdefault(placed.sensor, np.zeros((COLUMNS, ROWS), bool))
        scanned |= np.isfinite(nearest_m)
        answered, time_s, doubtful = np.isfinite(nearest_m), sweep.time_s, sweep.airborne
        if covered := not self._body.flies and answered.sum() < _LEAST_ANSWERED * scanned.sum():
            self._problems.add("sweep dropped", "hardly any returns: the LiDAR may be covered")
        if frozen := placed.frozen and not covered:
            self._problems.add(LIDAR_FROZEN, f"'{sweep.frame}' repeats one cloud while it moves")
        # After a reset it may go on without a covered one.
        self._needs_lidar |= not self._resets or (len(rays_m) > 0 and not covered)
        if covered or frozen:
            rays_m, time_s, doubtful = rays_m[:0], None, None
        count = len(rays_m)
        evidence = self._evidence(
            sweep.stamp_ns,
            pose,
            sensor=placed.sensor,
            from_camera=False,
            origin_m=origin_m,
            rays_m=rays_m,
            sigma_m=np.full(count, _LIDAR_SIGMA_M, np.float32),
            doubtful=np.zeros(count, bool) if doubtful is None else doubtful,
            # Silence from top to bottom is mud on the window, not a view of nothing.
            sight_m=sight(nearest_m, scanned & answered.any(axis=1, keepdims=True) & (count > 0)),
        )
        evidence = self._without_body(evidence, time_s)
        if evidence.checked_start and self._blind_start_m:
            self._check_blind_zone(evidence)
        return evidence

    def image(self, depth: DepthMap, frame: Frame, view: LabelView | None = None) -> Evidence:
        """At the pose of its own image, however late the depth is ready."""
        camera, odom_from_camera = depth.camera, frame.odom_from_camera[:3, :3].astype(np.float32)
        surface = depth.surface(max(1, round((depth.depth_m.size / _CAMERA_POINTS) ** 0.5)))
        x, y, z = surface.points_m.T
        rays_m = surface.points_m @ odom_from_camera.T
        stride = max(1, int(min(camera.fx, camera.fy) * _SKY_STEP_RAD))
        sky = np.isposinf(depth.depth_m[::stride, ::stride]).astype(np.uint8)
        v, u = np.multiply(np.nonzero(cv2.erode(sky, np.ones((3, 3), np.uint8))), stride)
        skyward = camera.back_project(u, v, np.ones(len(u))) @ odom_from_camera.T
        turn = _base_from_odom(frame.pose)
        evidence = self._evidence(
            depth.stamp_ns,
            frame.pose,
            sensor=depth.frame,
            from_camera=True,
            origin_m=frame.odom_from_camera[:3, 3],
            rays_m=rays_m,
            sigma_m=surface.sigma_m * np.sqrt(x * x + y * y + z * z) / z,
            doubtful=np.zeros(len(rays_m), bool),
            sight_m=sight(nearest_returns(turn, rays_m), nearest_returns(turn, skyward) < np.inf),
            view=view,
        )
        return self._without_body(evidence, None)

    def _evidence(self, stamp_ns: int, pose: Pose, **seen: Any) -> Evidence:
        link = pose.link
        vehicle = Vehicle(
            link.child, link.parent_from_child, pose.heading_rad, pose.twist, pose.unlinked
        )
        epoch, checked = pose.epoch + self._resets, self._is_at_start(pose)
        if pose.fault and pose.source != NONE:  # It slides, so each sweep begins a map.
            self._faulty_ns = self._faulty_ns if seen["from_camera"] else stamp_ns
            epoch ^= self._faulty_ns
        return Evidence(
            stamp_ns, link.parent, epoch, checked, self._needs_lidar, vehicle=vehicle, **seen
        )

    def _check_blind_zone(self, sweep: Evidence) -> None:
        """A LiDAR that is mounted high would keep the vehicle from moving off, with no clue why."""
        x, y, _ = sweep.vehicle.forward
        ahead_m, aside_m = np.array([[x, y], [-y, x]], np.float32) @ sweep.rays_m[:, :2].T
        in_lane_m = ahead_m[(ahead_m > 0) & (np.abs(aside_m) < self._body.width_m / 2)]
        if len(in_lane_m) and (blind_m := in_lane_m.min()) > self._blind_start_m:
            self._problems.notice(
                "the blind zone may be too long to creep over",
                f"a LiDAR's first return is {blind_m:.1f} m ahead; unless another sees nearer "
                "ground, planner.blind_start_m must be more than that",
            )

    def _is_at_start(self, pose: Pose) -> bool:
        """Maps that begin anew by themselves must not forget a rock and then creep over it."""
        start = self._start = (
            self._start if self._start and self._start.epoch == pose.epoch else pose
        )
        way_m = (pose.link.parent_from_child - start.link.parent_from_child)[:3, 3]
        self._moved |= bool(np.linalg.norm(way_m) > _MOVED_M)
        return not self._moved and pose.source != NONE and not pose.fault

    def _without_body(self, evidence: Evidence, time_s: Floats | None) -> Evidence:
        body, vehicle = self._body, evidence.vehicle
        axes = vehicle.odom_from_base[:3, :3].T
        if vehicle.frame != self._base:  # A sensor stands in for it, and may point anywhere.
            axes = np.array([vehicle.forward, np.cross([0, 0, 1], vehicle.forward), [0, 0, 1]])
        motion = (axes @ vehicle.odom_from_base[:3, :3] @ vehicle.twist.reshape(2, 3).T).T
        keep = _outside(
            evidence.rays_m,
            np.zeros(len(evidence.rays_m), np.float32) if time_s is None else time_s,
            np.column_stack([axes, axes @ (evidence.origin_m - vehicle.position_m)]),
            motion.ravel(),
            np.array(body.box_m),
        )
        keep &= np.isfinite(evidence.sigma_m)
        if keep.all():
            return evidence
        each = ("rays_m", "sigma_m", "doubtful")
        return replace(
            evidence, **{name: getattr(evidence, name).compress(keep, 0) for name in each}
        )


def _base_from_odom(pose: Pose) -> Floats:
    return np.ascontiguousarray(pose.link.parent_from_child[:3, :3].T)


@kernel
def _outside(rays_m: Floats, time_s: Floats, pose: Floats, twist: Floats, box_m: Floats) -> Mask:
    """Deskewing smears the body along its way, so the box moves with each point's time."""
    outside = np.empty(len(rays_m), np.bool_)
    for n in range(len(rays_m)):
        a, b, c, t = rays_m[n, 0], rays_m[n, 1], rays_m[n, 2], time_s[n]
        x = pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3] - twist[0] * t
        y = pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3] - twist[1] * t
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3] - twist[2] * t
        x, y = x + twist[5] * t * y, y - twist[5] * t * x
        beside = box_m[0, 0] < x < box_m[0, 1] and box_m[1, 0] < y < box_m[1, 1]
        outside[n] = not (beside and box_m[2, 0] < z < box_m[2, 1])
    return outside
