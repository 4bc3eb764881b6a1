"""The maps' steps, each behind a mailbox of its own."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.evidence import Evidence
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.pipeline import Pipeline
from depth_perception.ros.worker import MakeWorker

Publish = Callable[[object], None]
_GROUND_LAG_NS = SECOND_NS // 2
_MOST_HELD = 8
_PAIRED_NS = SECOND_NS // 6


def _mail(item: Evidence | ElevationGrid) -> tuple[Hashable, Evidence | ElevationGrid]:
    """Labels come seldom, so depth that has none does not replace them."""
    if isinstance(item, ElevationGrid):
        return ElevationGrid, item
    return (item.sensor, item.from_camera, item.view is not None), item


class ElevationStage:
    """While sweeps flow, depth waits for the next of them, so a grid is made once for both."""

    def __init__(self, pipeline: Pipeline, publish: Publish, make_worker: MakeWorker[Any]) -> None:
        self._pipeline, self._publish = pipeline, publish
        self._worker = make_worker(self._map)
        self._held: list[Evidence] = []
        self._sweep_ns = 0

    def put(self, evidence: Evidence) -> None:
        self._worker.put(_mail(evidence))

    def _map(self, evidence: list[Evidence]) -> None:
        sweeps_ns = [item.stamp_ns for item in evidence if not item.from_camera]
        self._sweep_ns = max(sweeps_ns, default=self._sweep_ns)
        paired = not sweeps_ns and evidence[-1].stamp_ns < self._sweep_ns + _PAIRED_NS
        if paired and not self._held and not self._pipeline.config.evaluation.lock_step:
            self._held = evidence
            return
        evidence, self._held = self._held + evidence, []
        if grid := self._pipeline.map_ground(evidence):
            self._publish(grid)


class OccupancyStage:
    """Evidence waits for the elevation grid that it gives rise to, whichever arrives first."""

    def __init__(self, pipeline: Pipeline, publish: Publish, make_worker: MakeWorker[Any]) -> None:
        self._pipeline, self._publish = pipeline, publish
        lock_step = pipeline.config.evaluation.lock_step
        self._worker = make_worker(self._map_in_step if lock_step else self._map_newest)
        self._evidence: deque[Evidence] = deque()
        self._grounds: deque[ElevationGrid] = deque(maxlen=None if lock_step else 1)
        self.maps: tuple[ElevationGrid | None, VoxelGrid | None] = None, None  # The latest

    def put(self, item: Evidence | ElevationGrid) -> None:
        self._worker.put(_mail(item))

    def _keep(self, items: list[Evidence | ElevationGrid]) -> None:
        self._evidence.extend(item for item in items if isinstance(item, Evidence))
        self._grounds.extend(item for item in items if isinstance(item, ElevationGrid))

    def _map_in_step(self, items: list[Evidence | ElevationGrid]) -> None:
        """Nothing is dropped, so each piece of evidence has a grid of its own."""
        self._keep(items)
        while self._evidence and self._grounds:
            self._map([self._evidence.popleft()], self._grounds.popleft())

    def _map_newest(self, items: list[Evidence | ElevationGrid]) -> None:
        """If the grids stop, the voxels go on without them."""
        self._keep(items)
        held, ground = list(self._evidence), self._grounds[0] if self._grounds else None
        if not held:
            return
        newest_ns = max(item.stamp_ns for item in held)
        ground_ns = ground.stamp_ns if ground else held[0].stamp_ns - 1
        unused = ground is not self.maps[0]
        # Depth may be older than the grid that is to hold it, so the sweeps decide.
        pacing_ns = [item.stamp_ns for item in held if not item.from_camera]
        due = unused and ground_ns >= min(pacing_ns, default=held[0].stamp_ns)
        if due or newest_ns - ground_ns > _GROUND_LAG_NS or len(held) > _MOST_HELD:
            self._evidence.clear()
            self._map(held, ground)

    def _map(self, evidence: list[Evidence], ground: ElevationGrid | None) -> None:
        for result in self._pipeline.map_space(evidence, ground):
            if isinstance(result, VoxelGrid):
                self.maps = ground, result
            self._publish(result)
