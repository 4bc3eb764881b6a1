"""Whether the camera sees, and whether it sees what the LiDAR does."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from depth_perception.arrays import Floats
from depth_perception.depth.alignment import TRIALS, edge_contrast
from depth_perception.depth.anchors import Anchors
from depth_perception.depth.fit import LEAST_ANCHORS
from depth_perception.depth.pixel_grid import from_nodes
from depth_perception.depth.tracks import Tracks
from depth_perception.depth.views import View
from depth_perception.geometry.poses import rotation_vector
from depth_perception.sensors.frames import Frame

_SEVERAL = 3
_THUMBNAIL_PX = 96
_BLANK_GREYS = 0.6
_BLANK_SHARE, _BLANK_SHARE_OF_RETURNS = 0.9, 0.45  # Sky is blank too, but gives no returns.
_PERIOD_S, _CHECKS = 0.15, 5
_NEW_SCENE_M = 1.0
_LEAST_GAIN, _LEAST_SIGMAS = 0.07, 4.5
_LEAST_IN_VIEW = 0.7
_LEAST_CORRELATION = 0.2
_MOVED_M, _TURNED_RAD = 0.5, 0.1
_BLIND_ERROR, _MISPLACED_ERROR = 0.1, 0.25


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    error: float = 0.0  # Relative, to be added to every pixel's
    blind: bool = False  # What a network makes of this image is invented


@dataclass(frozen=True)
class _Check:
    sums: Floats  # (3, trials) over the edges: 1, the gain in contrast, and its square
    correlation: float
    travelled_m: float


class SelfCheck:
    def __init__(self) -> None:
        self._blind_frames = 0
        self._first: View | None = None  # To bear the latest image
        self._tracks = Tracks(count=12_000)
        self._checks: deque[_Check] = deque(maxlen=_CHECKS)
        self._checked: View | None = None
        self._misplaced = ""

    def __call__(self, frame: Frame, view: View, lidar: Anchors, prior: Floats | None) -> Verdict:
        """`prior` is a network's inverse depth at the size of the view."""
        if told := self._blindness(view, lidar):
            self._blind_frames += 1
            return Verdict(told if self._blind_frames >= _SEVERAL else "", _BLIND_ERROR, True)
        self._blind_frames = 0
        if len(lidar) < LEAST_ANCHORS:
            return Verdict()
        last = self._checked
        if last is None or not view.follows(last) or view.seconds_since(last) >= _PERIOD_S:
            self._checked = view
            seen = self._depth_by_motion(view) if prior is None else prior
            if seen is not None:
                travelled_m = view.metres_from(last) if last and last.epoch == view.epoch else 0.0
                self._checks.append(_check(frame, view, lidar, seen, travelled_m))
                self._misplaced = self._judge(with_prior=prior is not None)
        self._tracks.add(view)
        return Verdict(self._misplaced, _MISPLACED_ERROR if self._misplaced else 0.0)

    def _blindness(self, view: View, lidar: Anchors) -> str:
        """Why the image says nothing of this place, if so."""
        if _is_blank(view, lidar):
            return "the image shows nothing: the lens is covered, dazzled or in the dark"
        first = self._first
        if not first or first.epoch != view.epoch or not np.array_equal(first.grey, view.grey):
            self._first = first = view
        turned_rad = np.linalg.norm(rotation_vector(view.from_view(first)))
        if view.metres_from(first) > _MOVED_M or turned_rad > _TURNED_RAD:
            return "the camera is frozen: it repeats one image while it moves"
        return ""

    def _depth_by_motion(self, view: View) -> Floats | None:
        """Inverse depth from the images alone; NaN where they show no parallax."""
        if not (tracked := self._tracks.measure(view)):
            return None
        inverse = np.where(tracked.found, np.exp(tracked.log_inverse), np.nan)
        return from_nodes(inverse, view.camera, tracked.step)

    def _judge(self, *, with_prior: bool) -> str:
        checks = self._checks
        if len(checks) < _SEVERAL:
            return ""
        advice = "check the transform from camera to LiDAR, and lidar.time_offset_s"
        if with_prior and np.median([check.correlation for check in checks]) < _LEAST_CORRELATION:
            return f"LiDAR and image show different scenes; {advice}"
        edges, gain, squares = np.mean([check.sums for check in checks], axis=0)
        # A vehicle that stands still sees one scene again and again, which proves nothing more.
        scenes = min(1 + sum(check.travelled_m for check in checks) / _NEW_SCENE_M, len(checks))
        sigmas = gain * np.sqrt(scenes / np.maximum(squares, 1e-9))
        # A fault that has been raised is kept on half the evidence, so that it does not flicker.
        share = 0.5 if self._misplaced else 1.0
        better = (gain > share * _LEAST_GAIN * edges) & (sigmas > share * _LEAST_SIGMAS)
        better &= edges >= _LEAST_IN_VIEW * edges[0]
        if not better.any():
            return ""
        return (
            f"LiDAR and image disagree, and fit better {TRIALS[np.argmax(gain * better)]}; {advice}"
        )


def _check(frame: Frame, view: View, lidar: Anchors, seen: Floats, travelled_m: float) -> _Check:
    contrast = edge_contrast(lidar, view.camera, seen, frame.camera_twist())
    gain = contrast - contrast[0]
    sums = np.nansum([np.isfinite(gain), gain, gain**2], axis=2)
    both = np.array([seen[lidar.row, lidar.column], 1 / lidar.depth_m])
    # Before a wall, all is at one depth and there is nothing to correlate.
    varied = both[0].std() > 0 and np.log(both[1]).std() > 0.25
    return _Check(sums, float(np.corrcoef(both)[0, 1]) if varied else 1.0, travelled_m)


def _is_blank(view: View, lidar: Anchors) -> bool:
    """Whatever lies on a lens is out of focus. Shrinking takes the sensor's noise away."""
    step = max(1, view.camera.width // _THUMBNAIL_PX)
    small = cv2.boxFilter(view.grey, cv2.CV_32F, (step, step))[::step, ::step]
    blank = cv2.blur(np.abs(small - cv2.blur(small, (3, 3))), (5, 5)) < _BLANK_GREYS
    if len(lidar) < LEAST_ANCHORS:
        return bool(blank.mean() > _BLANK_SHARE)
    return bool(blank[lidar.row // step, lidar.column // step].mean() > _BLANK_SHARE_OF_RETURNS)
