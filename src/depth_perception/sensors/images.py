"""Image, CompressedImage and CameraInfo to arrays and lenses."""

import re
import warnings
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from depth_perception.arrays import Bytes
from depth_perception.config.size_limits import MOST_IMAGE_PIXELS, TooLargeError, check_image
from depth_perception.errors import BadMessageError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import Lens
from depth_perception.sensors.headers import frame_name, stamp_ns

# ROS names a Bayer pattern by its first row, and OpenCV by its second.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_COLOURS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
# Encoding: sample type, channels, conversion to RGB.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{
        f"{name}{8 * size}": (f"u{size}", *how) for name, how in _COLOURS.items() for size in (1, 2)
    },
    "8uc1": ("u1", *_COLOURS["mono"]),
    "8uc3": ("u1", *_COLOURS["bgr"]),
    "8uc4": ("u1", *_COLOURS["bgra"]),
    "16uc3": ("u2", *_COLOURS["bgr"]),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
}
# A plane of brightness, and under it half as many rows of colour.
_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_LONGEST_PX = 1e6
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


@dataclass(frozen=True)
class Picture:
    """A camera's message. It is decoded on demand, so a dropped frame costs nothing."""

    stamp_ns: int
    frame: str
    message: Any

    def rgb(self) -> Bytes:
        """(height, width, 3)."""
        try:
            return (_decompress if hasattr(self.message, "format") else _convert)(self.message)
        except cv2.error as error:
            cause = " ".join(error.err.split())
            raise BadMessageError(f"the image does not fit its encoding ({cause})") from None


def decode_picture(message: Any) -> Picture:
    return Picture(stamp_ns(message.header), frame_name(message.header.frame_id), message)


def pixels(message: Any, sample: str, channels: int, rows: int = 0) -> NDArray[Any]:
    """An Image's (height, width, channels) samples, without row padding, in native byte order.

    `rows` is for an encoding that has more of them than the image is high.
    """
    check_image(message.width, message.height)
    rows = rows or message.height
    dtype = np.dtype(sample).newbyteorder(">" if message.is_bigendian else "<")
    pixel_bytes = channels * dtype.itemsize
    step = max(message.step, message.width * pixel_bytes)
    data = np.frombuffer(message.data, np.uint8)
    if not message.width or not 0 < step * rows <= len(data):
        raise BadMessageError(f"the image has {len(data)} bytes but its header says {step * rows}")
    shape, strides = (rows, message.width, channels), (step, pixel_bytes, dtype.itemsize)
    return np.ascontiguousarray(np.ndarray(shape, dtype, data, strides=strides), sample)


def unpack_image(data: bytes, flags: int = cv2.IMREAD_UNCHANGED) -> NDArray[Any] | None:
    """Colour comes as BGR. None unless it is a whole image. Its header's size is checked first."""
    stream = BytesIO(data)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = Image.open(stream).size  # It reads the header, past any thumbnail.
    except Image.DecompressionBombError:
        raise TooLargeError(
            f"the image exceeds the limit of {MOST_IMAGE_PIXELS:,} pixels"
        ) from None
    except Exception:  # Whatever the parser of that format raises.
        return None
    check_image(*size)
    if data.startswith(_JPEG_START) and data.rfind(_JPEG_END) < stream.tell():
        return None  # OpenCV would fill in the rest with grey.
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags)


def _convert(message: Any) -> Bytes:
    encoding = message.encoding.lower()
    if encoding in _PLANAR:
        return to_rgb(pixels(message, "u1", 1, message.height * 3 // 2), _PLANAR[encoding])
    if encoding not in _ENCODINGS:
        raise BadMessageError(
            f"image encoding '{message.encoding}' is not a colour or grey picture"
        )
    sample, channels, conversion = _ENCODINGS[encoding]
    return to_rgb(pixels(message, sample, channels), conversion)


def _decompress(message: Any) -> Bytes:
    image = unpack_image(bytes(message.data))
    if image is None or image.dtype.kind != "u":
        raise BadMessageError(
            f"the compressed image ('{message.format}', {len(message.data)} bytes) "
            "is not a whole JPEG or PNG"
        )
    if image.ndim == 3:
        return to_rgb(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGB)
    # A mosaic is compressed as if it were grey, so only the format text can tell.
    mosaic = re.match("bayer_(rggb|bggr|gbrg|grbg)", message.format)
    return to_rgb(image, _BAYER[mosaic[1]] if mosaic else cv2.COLOR_GRAY2RGB)


def to_rgb(image: NDArray[Any], conversion: int | None) -> Bytes:
    """From 8 or 16 bits, by one of OpenCV's colour conversions."""
    if image.itemsize == 2:
        # Sensors put 10, 12 or 14 bits in 16 without saying so.
        bits = max(int(image.max()).bit_length(), 8)
        image = (image >> (bits + bits % 2 - 8)).astype(np.uint8)
    return np.asarray(image if conversion is None else cv2.cvtColor(image, conversion), np.uint8)


def is_rectified(topic: str) -> bool:
    """By the naming convention of image_proc."""
    return bool(re.search(r"(^|[/_])(rect|rectified|undistorted)($|[/_])", topic))


def decode_lens(message: Any, *, rectified: bool) -> Lens:
    """The lens of a CameraInfo, for a topic whose images are raw or already `rectified`."""
    check_image(message.width, message.height, "the CameraInfo's image")
    k, p, d = (
        np.array(getattr(message, name if hasattr(message, name) else name.upper()), np.float64)
        for name in "kpd"  # ROS 1 has them in capitals.
    )
    cameras = [
        _as_delivered(Camera.from_matrix(message.width, message.height, matrix), message)
        for matrix in (k.reshape(3, 3), p.reshape(3, 4))
        # The identity stands in for a calibration in some drivers.
        if (np.abs(matrix[:2, :3]) < _LONGEST_PX).all() and min(matrix[0, 0], matrix[1, 1]) > 1
    ]
    if not cameras or message.width * message.height == 0 or not np.isfinite(d).all():
        raise BadMessageError("the CameraInfo has no valid size, K or P; calibrate the camera")
    raw, ideal = cameras[0], cameras[-1]
    if rectified:
        return Lens(ideal, ideal)
    model = str(message.distortion_model).strip().lower()
    if model in ("equidistant", "fisheye", "kannala_brandt"):
        return Lens(raw, ideal, (*d.tolist(), 0.0, 0.0, 0.0, 0.0)[:4], fisheye=True)
    if not d.any():
        return Lens(raw, ideal)
    if model not in ("plumb_bob", "rational_polynomial", "radtan", "") or len(d) > 14:
        raise BadMessageError(f"distortion model '{model}' is not supported; rectify upstream")
    return Lens(raw, ideal, (*d.tolist(), *(0.0,) * (14 - len(d))))


def _as_delivered(camera: Camera, message: Any) -> Camera:
    """The calibration is of the full sensor. Even binning is left to the image's own size."""
    roi = message.roi
    if roi.width and roi.height:
        check_image(roi.width, roi.height, "the CameraInfo's region")
        camera = camera.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
    x, y = max(message.binning_x, 1), max(message.binning_y, 1)
    if x != y and camera.width >= x and camera.height >= y:
        return camera.resized(camera.width // x, camera.height // y)
    return camera
