"""Pixels of measured depth: the one form in which any source of scale reaches the fit."""

from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats, Integers
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.projection import project, visible

_LIDAR_SIGMA_M = 0.03
RING_GAP_RAD = np.radians(2.5)  # Of a 16-ring LiDAR, with a margin.


@dataclass(frozen=True)
class Anchors:
    """All arrays are (N,)."""

    column: Integers
    row: Integers
    depth_m: Floats
    sigma_m: Floats

    def __len__(self) -> int:
        return len(self.depth_m)


def lidar_anchors(points_m: Floats, camera: Camera) -> Anchors:
    """From (N, 3) returns in the camera's frame, less those that the camera cannot see."""
    points = project(points_m, camera)
    points = points.select(visible(points, camera, RING_GAP_RAD))
    sigma_m = np.full_like(points.depth_m, _LIDAR_SIGMA_M)
    return Anchors(points.column, points.row, points.depth_m, sigma_m)
