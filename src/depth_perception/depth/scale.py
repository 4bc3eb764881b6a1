"""Which sources of scale a frame has, and what they make of the prior together."""

from dataclasses import dataclass, replace
from math import exp, hypot, sqrt

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import NONE
from depth_perception.depth.anchors import Anchors
from depth_perception.depth.carried import Memory
from depth_perception.depth.cue import Cue
from depth_perception.depth.fit import LEAST_ANCHORS, Fit, fit_inverse_depth
from depth_perception.depth.ground import ground_cue
from depth_perception.depth.rangefinder import range_cue
from depth_perception.depth.tracked import TRACKS, Tracked
from depth_perception.depth.tracks import Tracks
from depth_perception.depth.views import View
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.mounting import Mount

LIDAR, NETWORK = "lidar", "network"
UNKNOWN_ERROR = 0.3  # Beyond it, three sigma reach from the camera to twice the depth.
_UNCALIBRATED_ERROR = 0.5  # Of a metric network on a camera that it was not trained for.
_FARTHEST_M = 1000.0
_LIDAR_ERROR = 0.01
_USUAL_RESIDUAL = 0.07  # Of a prior that has not been compared with anything measured.
_LEAST_RESIDUAL = 0.04
_PITCH_RAD = 0.01
_ODOMETRY_SIGMAS = 1.5
_LEAST_TRACK_RATIO = 0.75  # Of a track's depth to the prior's
# The share of the ground's bias that one comparison removes, and how often the LiDAR makes one.
_LIDAR_RATE, _TRACKS_RATE, _COMPARE_S = 0.5, 0.02, 0.3


@dataclass(frozen=True)
class Scaled:
    source: str
    tracked: Tracked | None = None
    prior: Floats | None = None  # Inverse depth in 1/m
    prior_error: float = np.nan  # Relative, far from any anchor
    scale_error: float = 0.0  # Relative, and common to all pixels
    residual: float = np.nan
    shift_error: float = 0.0  # In 1/m: it makes the relative error grow with distance


@dataclass(frozen=True)
class _Fitted:
    source: str
    fit: Fit
    error: float
    prior: Floats  # At the anchors

    def log_ratio(self, other: Fit) -> float:
        """At the nearer anchors, where a wrong shift matters least."""
        near = np.percentile(self.prior, [75])
        return float(np.log(_ahead(other(near)) / _ahead(self.fit(near)))[0])


class Scale:
    """It keeps what it needs of earlier frames, and any number of them may have been dropped."""

    def __init__(self) -> None:
        self._tracks = Tracks()
        self._memory: Memory | None = None
        self._last_fit = Fit(1.0, 0.0, np.nan)
        self._residual = _USUAL_RESIDUAL
        self._ground_bias, self._ground_scatter, self._compared_ns = 0.0, 0.0, 0

    def __call__(
        self, frame: Frame, view: View, lidar: Anchors, prior: Floats | None, kind: str, blind: bool
    ) -> Scaled:
        """`prior` is a network's inverse depth of this `kind`, at the size of the view."""
        if blind:
            return Scaled(LIDAR if len(lidar) >= LEAST_ANCHORS else NONE)
        if len(lidar) >= LEAST_ANCHORS:
            self._tracks.add(view)
            return self._by_lidar(frame.mount, view, lidar, prior, kind)
        tracked = self._tracks.measure(view)
        if prior is not None:
            scaled = self._by_camera(frame.mount, view, tracked, prior, kind)
            if scaled and (scaled.tracked or scaled.prior_error <= UNKNOWN_ERROR):
                return scaled
        if tracked and tracked.scale_error < UNKNOWN_ERROR:
            return Scaled(TRACKS, tracked, scale_error=tracked.scale_error)
        sourceless = frame.pose.source in (NONE, LIDAR) and frame.mount.height_m is None
        if prior is not None and kind == "metric" and sourceless:
            return Scaled(NETWORK, None, _ahead(self._last_fit(prior)), _UNCALIBRATED_ERROR)
        return Scaled(NONE)

    def _by_lidar(
        self, mount: Mount, view: View, lidar: Anchors, prior: Floats | None, kind: str
    ) -> Scaled:
        if prior is None or not (measured := _fit(Cue(LIDAR, lidar, _LIDAR_ERROR), prior)):
            return Scaled(LIDAR)
        if abs(view.stamp_ns - self._compared_ns) >= _COMPARE_S * SECOND_NS:
            self._compared_ns = view.stamp_ns
            self._ground(mount, view, prior, kind, measured, _LIDAR_RATE)
        residual = measured.fit.residual
        self._residual += (residual - self._residual) / 2
        inverse = self._remember(view, prior, measured.fit, _LIDAR_ERROR)
        return Scaled(LIDAR, None, inverse, measured.fit.far_error, residual=residual)

    def _by_camera(
        self, mount: Mount, view: View, tracked: Tracked | None, prior: Floats, kind: str
    ) -> Scaled | None:
        if measured := _fit_tracks(tracked, prior):
            self._residual += (measured.fit.residual - self._residual) / 2
            # A prior that fits badly is scaled badly, however good the anchors are.
            measured = replace(measured, error=hypot(measured.error, measured.fit.residual / 2))
        shifted, beam = kind == "disparity", None
        if mount.beam:
            beam = range_cue(prior, view.camera, mount.beam, mount.up, shifted=shifted)
        ground = self._ground(mount, view, prior, kind, measured, _TRACKS_RATE)
        fresh = list(filter(None, (measured, ground, _fit(beam, prior))))
        carried = _fit(self._memory.cue(view), prior) if self._memory else None
        if not (fresh or carried):
            return None
        fit, error, apart = _blend([*fresh, carried] if carried else fresh)
        inverse = self._remember(view, prior, fit, error)
        prior_error = hypot(2 * max(self._residual, _LEAST_RESIDUAL), error, apart)
        if tracked and measured:
            # The other sources correct the odometry's distance, as far as that can be wrong.
            most = _ODOMETRY_SIGMAS * tracked.scale_error
            shift = min(max(measured.log_ratio(fit), -most), most)
            tracked = replace(tracked, log_inverse=tracked.log_inverse + shift)
            told = measured.fit.residual
            return Scaled(TRACKS, tracked, inverse, prior_error, tracked.scale_error, told)
        source = min(fresh, key=lambda each: each.error).source if fresh else "carried"
        # Where the ground sets the horizon, every pitch of the vehicle moves it.
        pitched = _PITCH_RAD / mount.height_m if mount.height_m and ground and shifted else 0.0
        return Scaled(source, None, inverse, prior_error, shift_error=pitched)

    def _ground(
        self,
        mount: Mount,
        view: View,
        prior: Floats,
        kind: str,
        measured: _Fitted | None,
        rate: float,
    ) -> _Fitted | None:
        """A height can be set wrongly, or a load can change it. What is measured corrects it."""
        if mount.up is None or mount.height_m is None:
            return None
        cue = ground_cue(prior, view.camera, mount.up, mount.height_m, shifted=kind == "disparity")
        if not (ground := _fit(cue, prior)):
            return None
        if measured:
            surprise = ground.log_ratio(measured.fit) - self._ground_bias
            self._ground_bias += surprise * rate
            self._ground_scatter += (abs(surprise) - self._ground_scatter) * rate
        fit, gain = ground.fit, exp(self._ground_bias)
        fit = replace(fit, scale=fit.scale * gain, shift=fit.shift * gain)
        return replace(ground, fit=fit, error=hypot(ground.error, self._ground_scatter))

    def _remember(self, view: View, prior: Floats, fit: Fit, error: float) -> Floats:
        inverse = _ahead(fit(prior))
        self._memory, self._last_fit = Memory(view, inverse, error), fit
        return inverse


def _fit(cue: Cue | None, prior: Floats) -> _Fitted | None:
    if cue is None or not cue.error < UNKNOWN_ERROR:
        return None
    at_anchors = prior[cue.anchors.row, cue.anchors.column]
    fit = fit_inverse_depth(at_anchors, cue.anchors.depth_m, cue.anchors.sigma_m)
    return _Fitted(cue.source, fit, cue.error, at_anchors) if fit else None


def _fit_tracks(tracked: Tracked | None, prior: Floats) -> _Fitted | None:
    """Where nothing shows, tracks take the depth of a nearer outline, which would shift the fit."""
    cue = tracked.cue() if tracked else None
    if not cue or not (rough := _fit(cue, prior)):
        return None
    anchors = cue.anchors
    keep = rough.fit(rough.prior) * anchors.depth_m > _LEAST_TRACK_RATIO
    kept = Anchors(
        anchors.column[keep], anchors.row[keep], anchors.depth_m[keep], anchors.sigma_m[keep]
    )
    return _fit(replace(cue, anchors=kept), prior)


def _blend(fits: list[_Fitted]) -> tuple[Fit, float, float]:
    """The weighted mean, its relative error, and what the sources disagree by.

    Their errors last from frame to frame, so averaging is not taken to reduce them.
    """
    variances = np.array([each.error for each in fits]) ** 2
    weights = 1 / variances / np.sum(1 / variances)
    scale, shift = weights @ [(each.fit.scale, each.fit.shift) for each in fits]
    mean = replace(fits[0].fit, scale=float(scale), shift=float(shift))
    apart = np.array([each.log_ratio(mean) for each in fits])
    return mean, sqrt(weights @ variances), sqrt(weights @ apart**2)


def _ahead(inverse: Floats) -> Floats:
    return np.maximum(inverse, np.float32(1 / _FARTHEST_M))
