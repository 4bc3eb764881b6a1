"""Where labels may turn depth into sky. A wrong mask erases an obstacle, so it is held in check."""

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Mask
from depth_perception.depth.anchors import Anchors
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.semantics.class_set import SKY
from depth_perception.semantics.labels import Segmented
from depth_perception.sensors.frames import Frame

_OLDEST_NS = 3 * SECOND_NS
_SAME_COLOUR = 12  # Levels of red, green or blue
_MARGIN_RAD = np.radians(0.5)
_LOWEST_SLOPE = np.tan(np.radians(-3))  # Under that it is a puddle's reflection, or dust.


def labelled_sky(
    segmented: Segmented, frame: Frame, image: RectifiedImage, anchors: Anchors
) -> Mask | None:
    """The sky of `frame`, by its own labels or by those of an earlier image."""
    camera, age_ns = image.camera, frame.picture.stamp_ns - segmented.map.stamp_ns
    same_view = segmented.epoch == frame.pose.epoch and segmented.image.camera == camera
    if not same_view or not 0 <= age_ns <= _OLDEST_NS:
        return None
    is_sky = segmented.map.legend.any_of(SKY).view(np.uint8)
    sky = np.asarray(cv2.LUT(segmented.map.labels, is_sky), np.uint8)
    if not sky.any():
        return None
    if age_ns:
        sky = _carried(sky, segmented, frame, image)
    return (sky > 0) & _above_horizon(frame, camera) & _above_returns(anchors, camera)


def _carried(sky: Bytes, earlier: Segmented, frame: Frame, image: RectifiedImage) -> Bytes:
    """The sky moves with the camera's turn alone. Whatever has come before it has changed it."""
    camera, size = image.camera, (image.camera.width, image.camera.height)
    turn = frame.odom_from_camera[:3, :3].T @ earlier.odom_from_camera[:3, :3]
    warp = camera.matrix @ turn @ np.linalg.inv(camera.matrix)
    then = cv2.warpPerspective(np.dstack([earlier.image.rgb, sky]), warp, size, flags=0)
    change = cv2.absdiff(np.ascontiguousarray(then[..., :3]), image.rgb)
    same = cv2.inRange(change, np.zeros(3), np.full(3, float(_SAME_COLOUR)))
    return np.asarray(
        cv2.erode(np.minimum(same, then[..., 3]), np.ones((_side(camera),) * 2)), np.uint8
    )


def _above_horizon(frame: Frame, camera: Camera) -> Mask:
    right, down, ahead = frame.odom_from_camera[2, :3]
    x = ((np.arange(camera.width) - camera.cx) / camera.fx).astype(np.float32)
    y = ((np.arange(camera.height) - camera.cy) / camera.fy).astype(np.float32)
    return np.asarray((down * y)[:, None] > _LOWEST_SLOPE - ahead - right * x)


def _above_returns(anchors: Anchors, camera: Camera) -> Mask:
    """Between the rings that hit a white truck there is no sky either."""
    top = np.full((1, camera.width), camera.height + _side(camera), np.float32)
    np.minimum.at(top[0], anchors.column, anchors.row)
    rows = cv2.erode(top, np.ones((1, _side(camera)))) - _side(camera) // 2
    return np.asarray(np.arange(camera.height, dtype=np.float32)[:, None] < rows)


def _side(camera: Camera) -> int:
    return 2 * max(round(camera.fy * _MARGIN_RAD), 1) + 1
