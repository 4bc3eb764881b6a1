"""Labels joined to the depth and the pose of their own image, however late they are."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.depth.depth_map import DepthMap
from depth_perception.geometry.camera import Camera
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.labels import Segmented

_PIXELS = 64_000
_RECENT = 4  # Depth maps: a segmenter takes up one of the last few.


@dataclass(frozen=True)
class LabelView:
    """Three images of `camera`."""

    stamp_ns: int
    odom_from_camera: Floats
    camera: Camera
    labels: Bytes  # Indices into `legend`, or UNLABELLED
    depth_m: Floats  # NaN unknown, +Inf sky
    sigma_m: Floats
    legend: Legend

    @classmethod
    def of(cls, segmented: Segmented, depth: DepthMap) -> "LabelView":
        step, whole = max(1, round((depth.depth_m.size / _PIXELS) ** 0.5)), depth.camera
        some = np.s_[::step, ::step]
        labels = segmented.map.labels[some].copy()
        depth_m, sigma_m = depth.depth_m[some].copy(), depth.sigma_m[some].copy()
        height, width = labels.shape
        camera = Camera(
            width, height, *(px / step for px in (whole.fx, whole.fy, whole.cx, whole.cy))
        )
        legend = segmented.map.legend
        return cls(
            depth.stamp_ns, segmented.odom_from_camera, camera, labels, depth_m, sigma_m, legend
        )


class LabelPairing:
    """The segmenter's thread calls `expect` and `add`, and the depth's calls `view`."""

    def __init__(self) -> None:
        self.newest: Segmented | None = None
        self._expected_ns: int | None = None
        self._waiting: deque[Segmented] = deque(maxlen=_RECENT)
        self._depths: list[DepthMap] = []

    def expect(self, stamp_ns: int) -> None:
        """The depth of this image is kept for as long as its labels take."""
        self._expected_ns = stamp_ns

    def add(self, segmented: Segmented) -> None:
        self._waiting.append(segmented)
        self.newest = segmented

    def view(self, depth: DepthMap, epoch: int) -> LabelView | None:
        """Take the newest depth, and give the newest labels that have not been given yet."""
        expected_ns, view = self._expected_ns, None  # Read first: labels come before the next is.
        self._depths.append(depth)
        while self._waiting:
            segmented = self._waiting.popleft()
            stamp_ns = segmented.map.stamp_ns
            own = [each for each in self._depths if each.stamp_ns == stamp_ns and not each.blind]
            if own and segmented.epoch == epoch and own[-1].camera == segmented.image.camera:
                view = LabelView.of(segmented, own[-1])
        older = [each for each in self._depths[:-_RECENT] if each.stamp_ns == expected_ns]
        self._depths = older[-1:] + self._depths[-_RECENT:]
        return view
