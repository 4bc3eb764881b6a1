"""Depth from motion on a grid of nodes, and how far each is to be believed."""

from dataclasses import dataclass

import cv2
import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.depth.anchors import Anchors
from depth_perception.depth.cue import Cue
from depth_perception.depth.semiglobal import Choice

TRACKS = "tracks"
_SAME_SURFACE = 0.1  # In log depth
_LEAST_ERROR, _GOOD_ERROR, _WORST_ERROR, _LOST_ERROR = 0.05, 0.25, 0.35, 10
_GOOD_SHARES, _KEPT_ERRORS = (0.25, 0.4, 0.5), (0.15, 0.3, 1.5)
_SPREAD, _CHANGE, _FAINT = 0.3, 0.65, 2.0  # The error that a unit of each stands for
_PLAIN = 0.3  # Fainter nodes, such as the sky's, could not have matched well.
_CLUTTER_GAIN = 1.5
_STANDS_OUT, _THIN_DOUBT = 0.55, 0.28


@dataclass(frozen=True)
class Tracked:
    """The arrays are (rows, columns), of nodes that are `step` pixels apart."""

    step: int
    log_inverse: Floats  # Of depth in metres
    error: Floats  # Relative
    clutter: Floats  # Relative. Among twigs and leaves, a pixel is at any of the depths around.
    thin: Mask  # Well before its surroundings, and seen there twice
    scale_error: float  # Relative, and common to all nodes

    @classmethod
    def of(cls, step: int, choice: Choice, change: Floats, scale_error: float) -> "Tracked":
        """`change` is how far each node's log depth is from what an earlier image gave it."""
        log_inverse = np.asarray(
            cv2.bilateralFilter(np.log(choice.inverse), 7, _SAME_SURFACE, 3), np.float32
        )
        # On a plain surface every plane fits, and the depth is that of whatever is beside it.
        faint = 1 / (1 + np.maximum(_mean(choice.lead, 5), 0))
        error = _LEAST_ERROR + _SPREAD * (choice.spread + _mean(choice.spread, 7))
        error += _CHANGE * _mean(change, 3) + _FAINT * faint**2
        # A poor match among good ones marks a hard place. Where most are poor, as after a long
        # gap between images, they say nothing of the scene.
        good = np.count_nonzero(error < _GOOD_ERROR) / (1 + np.count_nonzero(faint < _PLAIN))
        kept = error < np.interp(good, _GOOD_SHARES, _KEPT_ERRORS)
        error[~kept] = _LOST_ERROR
        bumps = np.minimum(np.abs(log_inverse - _mean(log_inverse, 5)), _SAME_SURFACE) * kept
        behind = cv2.dilate(log_inverse, np.ones((3, 3), np.uint8)) - log_inverse
        thin = kept & (change + faint + 0.6 * (choice.spread + behind) < _THIN_DOUBT)
        thin &= log_inverse - _mean(log_inverse, 9) > _STANDS_OUT
        # Not the rim of something broad, which matching widens where the background is plain.
        thin &= cv2.morphologyEx(log_inverse, cv2.MORPH_TOPHAT, np.ones((9, 9), "u1")) > _STANDS_OUT
        return cls(step, log_inverse, error, _CLUTTER_GAIN * _mean(bumps, 9), thin, scale_error)

    @property
    def found(self) -> Mask:
        """The nodes whose depth is more than a guess."""
        return self.error < _WORST_ERROR

    def cue(self) -> Cue:
        """From one node in four, which is plenty for a fit."""
        some = np.s_[::2, ::2]
        error = np.hypot(self.error[some], self.clutter[some])
        found = np.nonzero(self.found[some])
        row, column = (2 * self.step * index + self.step // 2 for index in found)
        depth_m = np.exp(-self.log_inverse[some][found])
        return Cue(TRACKS, Anchors(column, row, depth_m, depth_m * error[found]), self.scale_error)


def _mean(values: Floats, side: int) -> Floats:
    return np.asarray(cv2.blur(values, (side, side)), np.float32)
