"""The labels of one image, and the step that makes them at a rate of its own."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.config import Config
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.sensors.frames import Frame

_JITTER = 0.05  # Of a period: a camera's stamps are not evenly spaced.


@dataclass(frozen=True)
class LabelMap:
    stamp_ns: int
    frame: str
    labels: Bytes  # Indices into `legend` or UNLABELLED, pixel for pixel with the depth image
    legend: Legend


@dataclass(frozen=True)
class Segmented:
    """Labels with what was seen and from where, so that they can be used late."""

    map: LabelMap
    image: RectifiedImage
    epoch: int
    odom_from_camera: Floats

    @classmethod
    def of(cls, frame: Frame, image: RectifiedImage, labels: Bytes, legend: Legend) -> "Segmented":
        """`labels` covers the whole image, at any size."""
        labels = resized_labels(labels, image.camera.height, image.camera.width)
        if image.seen is not None:
            labels[~image.seen] = UNLABELLED
        published = LabelMap(frame.picture.stamp_ns, frame.picture.frame, labels, legend)
        return cls(published, image, frame.pose.epoch, frame.odom_from_camera)


class Segmenter(Protocol):
    @property
    def legend(self) -> Legend | None: ...

    def segment(self, rgb: Bytes) -> Bytes: ...


class Segmentation:
    """Which images it takes depends on their stamps, and on no clock."""

    def __init__(self, config: Config, network: Segmenter) -> None:
        self._network, self._max_pixels = network, config.depth.max_pixels
        self._period_ns = (1 - _JITTER) * SECOND_NS / config.semantics.rate_hz
        self._last: tuple[int, int] | None = None  # Epoch and stamp

    def is_due(self, frame: Frame) -> bool:
        if not self._last or self._last[0] != frame.pose.epoch:
            return True
        return not 0 <= frame.picture.stamp_ns - self._last[1] < self._period_ns

    def __call__(self, frame: Frame) -> Segmented:
        assert self._network.legend
        image = frame.lens.rectify(frame.picture.rgb(), self._max_pixels)
        labels = self._network.segment(image.rgb)
        self._last = frame.pose.epoch, frame.picture.stamp_ns
        return Segmented.of(frame, image, labels, self._network.legend)


def resized_labels(labels: Bytes, height: int, width: int) -> Bytes:
    resized = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(resized, np.uint8)
