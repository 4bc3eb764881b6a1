"""From a frame to metric depth: prior, self-check, scale, fusion."""

from time import perf_counter

import cv2
import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.config import NONE, Config
from depth_perception.depth.anchors import Anchors, lidar_anchors
from depth_perception.depth.camera_only import fuse_without_lidar
from depth_perception.depth.depth_map import DepthMap, DepthStatus
from depth_perception.depth.fusion import Fusion
from depth_perception.depth.labelled_sky import labelled_sky
from depth_perception.depth.scale import LIDAR, NETWORK, UNKNOWN_ERROR, Scale
from depth_perception.depth.self_check import SelfCheck
from depth_perception.depth.views import View
from depth_perception.geometry.camera import Camera
from depth_perception.inference.loader import has_segmenter
from depth_perception.inference.prior import Network
from depth_perception.semantics.labels import Segmented
from depth_perception.sensors.frames import Frame

_AROUND_RETURN_RAD = np.radians(0.5)


class DepthEstimator:
    """Its answer depends on the frames that it was given before, and on no clock."""

    def __init__(self, config: Config, network: Network | None, notice: str = "") -> None:
        self._config, self._network, self._notice = config.depth, network, notice
        self._check, self._scale, self._fusion = SelfCheck(), Scale(), Fusion(config)
        self._own_labels = config.semantics.model != NONE and not has_segmenter(config)

    def __call__(self, frame: Frame, segmented: Segmented | None = None) -> DepthMap:
        """`segmented` is a separate segmenter's latest, which may be of an earlier image."""
        image = frame.lens.rectify(frame.picture.rgb(), self._config.max_pixels)
        camera, network = image.camera, self._network
        if network:
            network.prepare(camera.height, camera.width)
        started = perf_counter()
        prior = network(image.rgb, camera.fx) if network else None
        inferred = perf_counter()

        view, kind = View.of(frame, image), prior.kind if prior else ""
        inverse = _stretch(prior.inverse_depth, camera) if prior else None
        anchors = lidar_anchors(frame.solid_points_m(), camera)
        verdict = self._check(frame, view, anchors, inverse)
        scaled = self._scale(frame, view, anchors, inverse, kind, verdict.blind)
        if scaled.source == LIDAR:
            fused = self._fusion(image, anchors, scaled.prior, scaled.prior_error)
        else:
            fused = fuse_without_lidar(image, scaled.tracked, scaled.prior, scaled.prior_error)

        depth_m, error = 1 / fused.inverse_depth, fused.relative_error
        if common := scaled.scale_error**2 + verdict.error**2:
            error = np.sqrt(error * error + np.float32(common))
        if scaled.shift_error:
            error = np.hypot(error, scaled.shift_error * depth_m)
        unknown = depth_m > self._config.max_range_m
        if scaled.source not in (LIDAR, NETWORK):
            unknown |= error > UNKNOWN_ERROR
        depth_m[unknown] = np.nan
        sky = fused.sky
        if prior and prior.sky is not None:
            sky = (_stretch(prior.sky.astype(np.float32), camera) > 0.5) & ~_near(anchors, camera)
        own = None
        if self._own_labels and prior and prior.labels is not None and prior.legend:
            own = segmented = Segmented.of(frame, image, prior.labels, prior.legend)
        if segmented and (labelled := labelled_sky(segmented, frame, image, anchors)) is not None:
            sky = labelled if sky is None else sky | labelled
        if sky is not None and not verdict.blind:
            depth_m[sky] = np.inf
        if image.seen is not None:
            depth_m[~image.seen] = np.nan
        sigma_m = np.where(np.isfinite(depth_m), depth_m, np.float32(np.nan)) * error

        status = DepthStatus(
            model=network.name if network else NONE,
            backend=network.backend if network else "",
            notice=self._notice,
            prior_kind=kind,
            scale_source=scaled.source,
            motion_source=frame.pose.source,
            anchors=len(anchors),
            fit_residual=scaled.residual,
            network_s=inferred - started,
            fusion_s=perf_counter() - inferred,
            latency_s=perf_counter() - started,
            fault=verdict.fault,
        )
        stamp_ns, name = frame.picture.stamp_ns, frame.picture.frame
        raw = prior.inverse_depth if prior else None
        return DepthMap(
            stamp_ns, name, camera, image.rgb, depth_m, sigma_m, raw, status, own, verdict.blind
        )


def _near(anchors: Anchors, camera: Camera) -> Mask:
    """What a LiDAR has hit is not sky, whatever a network says."""
    hit = np.zeros((camera.height, camera.width), np.uint8)
    hit[anchors.row, anchors.column] = 1
    side = 2 * round(camera.fy * _AROUND_RETURN_RAD) + 1
    return np.asarray(cv2.dilate(hit, np.ones((side, side), np.uint8)) > 0)


def _stretch(image: Floats, camera: Camera) -> Floats:
    return np.asarray(cv2.resize(image, (camera.width, camera.height)), np.float32)
