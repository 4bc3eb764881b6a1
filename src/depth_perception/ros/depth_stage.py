"""The steps from samples to depth and labels, each behind a mailbox of its own."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from depth_perception.depth.depth_map import DepthMap
from depth_perception.pipeline import Pipeline
from depth_perception.ros.network_step import NetworkStep
from depth_perception.ros.worker import MakeWorker
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.images import Picture
from depth_perception.sensors.topics import Sample

_log = logging.getLogger(__name__)
_MOST_ARRIVALS = 1000


class DepthStage:
    """Sweeps reach the maps while the depth network works, and depth does not wait for labels."""

    def __init__(
        self, pipeline: Pipeline, publish: Callable[[object], None], make_worker: MakeWorker[Any]
    ) -> None:
        self._pipeline, self._publish_as_is = pipeline, publish
        self._sensing = make_worker(self._sense)
        both = self._publish, make_worker
        self._estimating = NetworkStep("depth estimation", self._load, self._estimate, *both)
        self._segmenting = NetworkStep(
            "the segmenter", pipeline.load_segmenter, pipeline.segment, *both
        )
        self._arrivals_s: OrderedDict[int, float] = OrderedDict()
        self._has_lidar = False
        self._pose_fault = self._self_check = self._network = self.notice = ""

    def put(self, sample: Sample | None) -> None:
        kind: Hashable = None
        if isinstance(sample, Picture):
            kind, self._arrivals_s[sample.stamp_ns] = Picture, monotonic()
            if len(self._arrivals_s) > _MOST_ARRIVALS:
                self._arrivals_s.popitem(last=False)
        elif isinstance(sample, Sweep):
            kind = sample.sensor
            if not self._has_lidar:  # It took a while to spin up, and `auto` may have needed it.
                self._has_lidar = True
                self._estimating.retry_now()
        self._sensing.put((kind, sample))

    def faults(self) -> list[str]:
        stalled_s = self._sensing.stalled_s()
        return [
            self._estimating.watch(),
            self._segmenting.watch(),
            f"ego-motion has been busy for {stalled_s:.1f} s" if stalled_s else "",
            self._pose_fault,
            self._self_check,
        ]

    def dropped(self) -> dict[str, int]:
        """How many were passed over for newer ones."""
        unsensed = self._sensing.dropped.copy()
        images = unsensed.pop(Picture, 0) + self._estimating.dropped
        return {"images skipped": images, "sweeps skipped": unsensed.total()}

    def _sense(self, samples: list[Sample | None]) -> None:
        for sample in samples:
            for item in self._pipeline.sense(sample):
                if isinstance(item, Frame):
                    self._estimating.put(item)
                else:
                    self._publish(item)

    def _load(self) -> None:
        self._pipeline.load_model(has_lidar=self._has_lidar)

    def _estimate(self, frame: Frame) -> Sequence[object]:
        if self._pipeline.segments:  # From here, so that every labelled image has a depth.
            self._segmenting.put(frame)
        return self._pipeline.estimate(frame)

    def _publish(self, item: object) -> None:
        if isinstance(item, Pose):
            self._pose_fault = item.fault
        elif isinstance(item, DepthMap):
            latency_s = monotonic() - self._arrivals_s.get(item.stamp_ns, float("nan"))
            skipped = self.dropped()["images skipped"]
            status = replace(item.status, latency_s=latency_s, dropped_frames=skipped)
            item = replace(item, status=status)
            if (network := f"{status.model} {status.backend}".strip()) != self._network:
                _log.info("depth is flowing; model: %s; pose: %s", network, status.motion_source)
                self._network = network
            self.notice, self._self_check = status.notice, status.fault
        self._publish_as_is(item)
