"""Scale from odometry: a grid of pixels is sought in earlier images, along the camera's motion."""

from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from depth_perception.arrays import Floats, Integers
from depth_perception.depth.pixel_grid import grid, grid_step, nodes
from depth_perception.depth.plane_costs import describe, plane_costs
from depth_perception.depth.semiglobal import choose_depth
from depth_perception.depth.tracked import Tracked
from depth_perception.depth.triangulation import refine_motion, triangulate
from depth_perception.depth.views import View
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import transform

_PARALLAX = 0.016  # The least baseline, over the scene's typical depth.
_USUAL_DEPTH_M = 15.0
_MOST_TURN_RAD = np.radians(70)
_MOST_BACK, _MOST_PARALLAX = 6, 0.3
_CORNERS, _LEAST_CORNERS, _BORDER_PX = 800, 15, 3
_MOST_MISS_PX, _LEAST_PARALLAX_PX = 1.0, 0.5
# Planes are even in inverse depth beyond about the typical depth, and in its logarithm within.
_PLANES, _EVEN, _REACH = 48, 0.7, (4.5, 20)
_FIRST_NEAR_M, _NEARER = 3.0, 1.35
_SURE_ERROR = 0.2
_LEAST_SHARE = 0.03
_ODOMETRY_ERROR, _ODOMETRY_DRIFT_M_S = 0.025, 0.015
_WORST_STRETCH = 0.15


@dataclass
class _Keyframe:
    view: View
    looks: Integers | None = None
    # The looks of its partner, of that one's, and so on, each with `old_from_new`.
    earlier: list[tuple[Integers, Floats]] = field(default_factory=list)
    inverse: Floats | None = None  # At the nodes, in 1/m

    def described(self, step: int) -> Integers:
        if self.looks is None:
            self.looks = describe(self.view.grey, step)
        return self.looks


class Tracks:
    """Only images that are far enough apart are kept, so a pause does not push them out."""

    def __init__(self, count: int = 50_000) -> None:
        """About `count` pixels are tracked, and at most one in four."""
        self._count = count
        self._keyframes: deque[_Keyframe] = deque(maxlen=12)
        self._typical_m, self._near_m = _USUAL_DEPTH_M, _FIRST_NEAR_M
        _compile()

    def add(self, view: View) -> None:
        """Keep a view for later, without the cost of measuring it."""
        self._keep(_Keyframe(view))

    def measure(self, view: View) -> Tracked | None:
        """None until the camera has moved, and where the images do not show that it has."""
        new, old = _Keyframe(view), self._partner(view)
        self._keep(new)
        if old is None:
            return None
        old_from_new, seen = _motion(view, old.view, self._typical_m)
        if len(seen) < _LEAST_CORNERS:
            return None
        typical, near = np.percentile(seen, (50, 98)).tolist()
        self._typical_m, step = 1 / typical, max(2, grid_step(view.camera, self._count))
        chain = [(old.described(step), np.eye(4)), *old.earlier][:_MOST_BACK]
        new.earlier = [(looks, from_old @ old_from_new) for looks, from_old in chain]
        # Corners fail first on what is near, so the last image has a say in how near to search.
        planes = _planes(typical, max(near, 1 / self._near_m))
        views = _spread_out(new.earlier, _MOST_PARALLAX / typical)
        costs = plane_costs(view.camera, step, new.described(step), views, planes)
        choice = choose_depth(costs, planes, nodes(cv2.GaussianBlur(view.grey, (3, 3), 0.7), step))
        new.inverse = choice.inverse

        # Odometry drifts while the camera stands still, and the baseline grows ever less certain.
        baseline_m = view.metres_from(old.view)
        drift = _ODOMETRY_DRIFT_M_S * view.seconds_since(old.view) / baseline_m
        # After dropped frames, near things have changed so much that many matches are false.
        stretch = min((baseline_m * typical) ** 2, _WORST_STRETCH)
        if old.inverse is None:
            change = np.full_like(new.inverse, np.clip(3 * baseline_m * typical, 0.1, 0.3))
        else:
            change = _change(view.camera, step, new.inverse, old.inverse, old_from_new)
        tracked = Tracked.of(step, choice, change, _ODOMETRY_ERROR + drift + stretch)
        if (sure := new.inverse[tracked.error < _SURE_ERROR][::5]).size:
            self._near_m = 1 / float(np.percentile(sure, 99))
        return tracked if tracked.found.mean() >= _LEAST_SHARE else None

    def _keep(self, new: _Keyframe) -> None:
        keyframes = self._keyframes
        if keyframes and not _comparable(new.view, keyframes[-1].view):
            keyframes.clear()
        least_m = _PARALLAX * self._typical_m / 3
        if not keyframes or new.view.metres_from(keyframes[-1].view) > least_m:
            keyframes.append(new)

    def _partner(self, view: View) -> _Keyframe | None:
        """The latest that is far enough away, or else the farthest."""
        wanted_m, best, best_m = _PARALLAX * self._typical_m, None, 0.0
        for old in reversed(self._keyframes):
            baseline_m = view.metres_from(old.view)
            facing = view.from_view(old.view)[2, 2] > np.cos(_MOST_TURN_RAD)
            if _comparable(view, old.view) and facing and best_m < min(baseline_m, wanted_m):
                best, best_m = old, baseline_m
        return best if best_m > wanted_m / 8 else None


def _comparable(view: View, old: View) -> bool:
    return view.epoch == old.epoch and view.follows(old)


def _motion(view: View, old: View, typical_m: float) -> tuple[Floats, Floats]:
    """`old_from_new` as the images correct it, and the inverse depths of the corners that agree."""
    camera, old_from_new = view.camera, old.from_view(view)
    size, matrix = (camera.width, camera.height), camera.matrix
    distant = old_from_new[:3, :3] + np.outer(old_from_new[:3, 3], (0, 0, 0.5 / typical_m))
    guess = matrix @ distant @ np.linalg.inv(matrix)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(old.grey, guess, size, None, flags, cv2.BORDER_REPLICATE)
    pixels = np.column_stack(grid(camera, _CORNERS)).astype(np.float32)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        *(view.grey, warped, pixels, pixels.copy()),
        winSize=(11, 11),
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        minEigThreshold=1e-3,
    )
    moved = cv2.perspectiveTransform(moved[None], guess)[0]
    inside = (moved >= _BORDER_PX) & (moved < np.subtract(size, _BORDER_PX))
    found = (status.ravel() > 0) & inside.all(axis=1)
    rays, old_rays = (
        camera.back_project(each[found, 0], each[found, 1], np.ones(found.sum(), np.float32))
        for each in (pixels, moved)
    )
    old_from_new = refine_motion(old_from_new, rays, old_rays, camera.fx)
    inverse, along, miss = triangulate(old_from_new, rays, old_rays)
    shifted = inverse * np.linalg.norm(along, axis=1) * camera.fx > _LEAST_PARALLAX_PX
    return old_from_new, inverse[shifted & (np.abs(miss) * camera.fx < _MOST_MISS_PX)]


def _spread_out(
    earlier: list[tuple[Integers, Floats]], most_m: float
) -> list[tuple[Integers, Floats]]:
    """Up to three. A short baseline finds what is near, and a long one what is far or ahead."""
    count = max(1, sum(bool(np.linalg.norm(motion[:3, 3]) < most_m) for _, motion in earlier))
    return [earlier[n - 1] for n in sorted({1, (count + 1) // 2, count})]


def _planes(typical: float, near: float) -> Floats:
    """Inverse depths from almost 0 to well beyond `near`."""
    reach = np.clip(_NEARER * near / typical, *_REACH)
    edges = np.geomspace(_EVEN, _EVEN + reach, _PLANES + 1) - _EVEN
    return np.asarray(typical * (edges[:-1] + edges[1:]) / 2, np.float32)


def _change(
    camera: Camera, step: int, inverse: Floats, earlier: Floats, old_from_new: Floats
) -> Floats:
    """From 0 to 1: how far each node is, in log depth, from what the old view had in its place."""
    column, row = np.meshgrid(
        *(np.arange(n, dtype="f4") * step + step // 2 for n in inverse.shape[::-1])
    )
    points_m = transform(old_from_new, camera.back_project(column, row, 1 / inverse))
    x, y, z = points_m[..., 0], points_m[..., 1], np.maximum(points_m[..., 2], 1e-3)
    u, v = camera.fx * x / z + (camera.cx - step // 2), camera.fy * y / z + (camera.cy - step // 2)
    there = cv2.remap(earlier, u / step, v / step, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    return np.asarray(np.minimum(np.abs(np.log(there * z)), 1), np.float32)


def _compile() -> None:
    """Otherwise Numba takes its seconds at the moment when a LiDAR first fails."""
    looks, planes = np.zeros((4, 4), np.int32), _planes(1, 1)
    costs = plane_costs(Camera(4, 4, 1, 1, 0, 0), 2, looks, [(looks, np.eye(4))], planes)
    choose_depth(costs, planes, costs[0])
