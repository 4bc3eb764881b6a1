"""The result for one image."""

from dataclasses import dataclass

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.geometry.camera import Camera
from depth_perception.semantics.labels import Segmented

_EDGE_RATIO = 1.15  # Between the farthest and nearest of 3x3 pixels.
_WORST_ERROR = 0.75


@dataclass(frozen=True)
class DepthStatus:
    """The fields of the DepthStatus message, which documents them."""

    model: str
    backend: str
    notice: str
    prior_kind: str
    scale_source: str
    motion_source: str
    anchors: int
    fit_residual: float
    network_s: float = 0.0
    fusion_s: float = 0.0
    latency_s: float = 0.0
    dropped_frames: int = 0
    fault: str = ""


@dataclass(frozen=True)
class SurfacePoints:
    points_m: Floats  # (N, 3), in the camera's frame
    sigma_m: Floats  # (N,), along z
    rgb: Bytes  # (N, 3)


@dataclass(frozen=True)
class DepthMap:
    stamp_ns: int
    frame: str
    camera: Camera
    rgb: Bytes  # (height, width, 3), rectified
    depth_m: Floats  # (height, width), along z; NaN unknown, +Inf sky
    sigma_m: Floats  # (height, width); NaN where the depth is not finite
    prior: Floats | None  # The network's own inverse depth, at its own size
    status: DepthStatus
    segmented: Segmented | None = None  # If the same network gives labels too
    blind: bool = False  # The image was blank or frozen, so its labels mean nothing

    def surface(self, stride: int) -> SurfacePoints:
        """Every `stride`-th pixel as a point, less those on a depth edge or that are a guess."""
        depth_m = np.nan_to_num(self.depth_m, nan=1e6, posinf=1e6)
        window, grid = np.ones((3, 3), np.uint8), np.s_[::stride, ::stride]
        farthest_m, nearest_m = cv2.dilate(depth_m, window)[grid], cv2.erode(depth_m, window)[grid]
        smooth = np.isfinite(self.depth_m[grid]) & (farthest_m < _EDGE_RATIO * nearest_m)
        smooth &= ~(self.sigma_m[grid] > _WORST_ERROR * depth_m[grid])
        v, u = (index * stride for index in np.nonzero(smooth))
        points_m = self.camera.back_project(u.astype("f4"), v.astype("f4"), depth_m[v, u])
        return SurfacePoints(points_m, self.sigma_m[v, u], self.rgb[v, u])
