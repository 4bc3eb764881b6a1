"""What cameras, mounts and air do to a view, at random."""

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact.views import View

_NAN_BITS = int(np.float16(np.nan).view(np.uint16))
_LEVELS = np.linspace(0, 1, 256)[:, None]


def augmented(random: np.random.Generator, view: View) -> View:
    view = moved(random, view)
    rgb = view.rgb
    for change, chance in (
        (saturation, 0.6),
        (exposure, 0.7),
        (dust, 0.08),
        (night, 0.06),
        (blur, 0.3),
    ):
        if random.random() < chance:
            rgb = change(random, rgb)
    return view._replace(rgb=rgb)


def moved(random: np.random.Generator, view: View) -> View:
    """Mirrored, and as a longer or shorter lens on a slightly turned mount would see it."""
    height, width = view.labels.shape
    zoom, roll_deg, shift = 1.0, 0.0, np.zeros(2)
    if random.random() < 0.5:
        zoom, roll_deg = float(np.exp(random.uniform(-0.1, 0.3))), random.normal(0, 2)
        shift = random.uniform(-1, 1, 2) * (abs(zoom - 1) * width / 2, 0.04 * height)
    matrix = np.array(
        cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), roll_deg, zoom), float
    )
    matrix[:, 2] += shift
    if random.random() < 0.5:
        matrix[0] = (0, 0, width - 1) - matrix[0]

    def nearest(pixels: "cv2.typing.MatLike", unknown: int) -> "cv2.typing.MatLike":
        size, border = (width, height), (unknown,)
        return cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_NEAREST, borderValue=border)

    def depth(depth_m: Floats) -> Floats:  # OpenCV does not warp float16.
        return nearest(depth_m.view(np.uint16), _NAN_BITS).view(np.float16)

    rgb = cv2.warpAffine(view.rgb, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
    return View(
        np.asarray(rgb, np.uint8),
        depth(view.depth_m),
        np.asarray(nearest(view.labels, UNLABELLED), np.uint8),
        view.focal_px * zoom,
        None if view.taught_m is None else depth(view.taught_m),
    )


def saturation(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """From nearly grey to vivid, with a little of each colour in the others."""
    vivid = random.uniform(0.3, 1.5)
    mixing = vivid * np.eye(3) + (1 - vivid) / 3 + random.normal(0, 0.02, (3, 3))
    return np.asarray(cv2.transform(rgb, mixing), np.uint8)


def exposure(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """Gain, white balance and gamma. A high gain saturates the highlights."""
    gain = np.exp(random.normal(0, 0.18) + random.normal(0, 0.03, 3))
    table = 255 * np.minimum(gain * _LEVELS ** np.exp(random.normal(0, 0.18)), 1)
    return np.asarray(cv2.LUT(rgb, table.round().astype(np.uint8)[None]), np.uint8)


def dust(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """An uneven brown veil, in the air or on the lens."""
    veil = cv2.resize(random.random((4, 6), np.float32) ** 2, rgb.shape[1::-1])
    colour = np.array([205, 180, 145], np.float32) * random.uniform(0.7, 1.15)
    opacity = veil[..., None] * random.uniform(0.4, 0.8)
    return np.asarray(rgb + (colour - rgb) * opacity, np.uint8)


def night(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """Dark but for a lamp's pool of light, and noisy."""
    v, u = np.ogrid[-1 : 1 : rgb.shape[0] * 1j, -1 : 1 : rgb.shape[1] * 1j]
    pool = np.exp(-((v - random.uniform(0, 0.8)) ** 2 + u**2) * random.uniform(1, 4))
    light = (random.uniform(0.12, 0.4) + 0.6 * pool).astype(np.float32)[..., None]
    grain = random.standard_normal(light.shape, np.float32) * random.uniform(1, 5)
    return np.asarray(np.clip(rgb * light + grain, 0, 255), np.uint8)


def blur(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """Out of focus, or shaken along one axis."""
    across, down = random.uniform(0.3, 1.0, 2) ** 2 * 1.2 + 0.2
    return np.asarray(cv2.GaussianBlur(rgb, (7, 7), across, sigmaY=down), np.uint8)
