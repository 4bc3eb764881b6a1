"""From the images of a real lens to those of a pinhole."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats, Mask
from depth_perception.errors import BadMessageError
from depth_perception.geometry.camera import Camera

_ASPECT_TOLERANCE = 0.01


@dataclass(frozen=True)
class RectifiedImage:
    rgb: Bytes  # (height, width, 3)
    camera: Camera
    seen: Mask | None = None  # False where the lens saw nothing; None if it saw every pixel


@dataclass(frozen=True)
class Lens:
    """`raw` with `distortion` describes the sensor's images, and `ideal` the rectified ones."""

    raw: Camera
    ideal: Camera
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def rectify(self, rgb: Bytes, max_pixels: int) -> RectifiedImage:
        """Undistort an image of any size with the lens's aspect, and scale it down if need be."""
        height, width = rgb.shape[:2]
        if abs(width * self.raw.height / (height * self.raw.width) - 1) > _ASPECT_TOLERANCE:
            raise BadMessageError(
                f"the image is {width}x{height} but its calibration is for "
                f"{self.raw.width}x{self.raw.height}; calibrate the camera in this mode"
            )
        if (scale := (max_pixels / (width * height)) ** 0.5) < 1:
            width, height = int(width * scale), int(height * scale)
            rgb = _shrink(rgb, width, height)
        camera = self.ideal.resized(width, height)
        if self.raw == self.ideal and not self.distortion and not self.fisheye:
            return RectifiedImage(rgb, camera)
        u, v, seen = _source_pixels(self, width, height)
        rectified = cv2.remap(rgb, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return RectifiedImage(np.asarray(rectified, np.uint8), camera, seen)


def _shrink(rgb: Bytes, width: int, height: int) -> Bytes:
    # Area averaging is only fast for whole ratios, and bilinear does not alias below a ratio of 2.
    while rgb.shape[1] >= 2 * width:
        half = (rgb.shape[1] // 2, rgb.shape[0] // 2)
        rgb = np.asarray(cv2.resize(rgb, half, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(rgb, (width, height)), np.uint8)


@lru_cache(maxsize=4)
def _source_pixels(lens: Lens, width: int, height: int) -> tuple[Floats, Floats, Mask]:
    """For each rectified pixel: its column and row in the raw image, and whether that exists."""
    make = cv2.fisheye.initUndistortRectifyMap if lens.fisheye else cv2.initUndistortRectifyMap
    raw, ideal = (camera.resized(width, height).matrix for camera in (lens.raw, lens.ideal))
    distortion = np.array(lens.distortion or (0.0,) * 4)
    maps = make(raw, distortion, np.eye(3), ideal, (width, height), cv2.CV_32FC1)
    u, v = (np.asarray(pixels, np.float32) for pixels in maps)
    inside = (u >= -0.5) & (u <= width - 0.5) & (v >= -0.5) & (v <= height - 0.5)
    return u, v, inside & _unfolded(u, v, ideal)


def _unfolded(u: Floats, v: Floats, ideal: Floats) -> Mask:
    """Beyond where it was calibrated, a polynomial turns back and shows the image once more."""
    if min(u.shape) < 2:
        return np.ones(u.shape, bool)
    (u_down, u_across), (v_down, v_across) = np.gradient(u), np.gradient(v)
    row, column = np.indices(u.shape)
    radius = np.hypot((column - ideal[0, 2]) / ideal[0, 0], (row - ideal[1, 2]) / ideal[1, 1])
    folded = u_across * v_down <= u_down * v_across
    return np.asarray(radius < radius.min(where=folded, initial=np.inf))
