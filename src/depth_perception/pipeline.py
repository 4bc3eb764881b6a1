"""The one place where the stages are joined. Nodes, `run` and `evaluate` only schedule it."""

import logging
from collections.abc import Iterable, Iterator

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.depth.estimator import DepthEstimator
from depth_perception.errors import BadMessageError
from depth_perception.geometry.transforms import Transform
from depth_perception.inference.loader import has_segmenter, load_network, load_segmenter
from depth_perception.mapping.elevation import ElevationMap
from depth_perception.mapping.evidence import Evidence
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.mapping.hazards import Hazards, find_hazards
from depth_perception.mapping.label_view import LabelPairing
from depth_perception.mapping.occupancy import OccupancyMap
from depth_perception.mapping.witness import Witness
from depth_perception.semantics.labels import LabelMap, Segmentation
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig
from depth_perception.sensors.topics import Sample

Result = Pose | Transform | DepthMap | LabelMap | ElevationGrid | VoxelGrid | Hazards


class Pipeline:
    """Each step may have a thread of its own. Only `segment` and `estimate` share a process."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.problems = Problems()
        self._rig = Rig(config, self.problems)
        self._depth: DepthEstimator | None = None
        self.segments = has_segmenter(config)
        self._segmentation: Segmentation | None = None
        self._labels = LabelPairing()
        self.witness = Witness(config, self.problems)
        self._elevation = ElevationMap(config.elevation, config.vehicle)
        self._occupancy = OccupancyMap(config.occupancy, config.vehicle)
        self._unmapped: list[Evidence] = []

    def load_model(self, *, has_lidar: bool) -> None:
        """Settle which network runs. This comes before any frame is estimated."""
        network, notice = load_network(self.config.model, has_lidar=has_lidar)
        if notice:
            logging.getLogger(__name__).warning(notice)
        self._depth = DepthEstimator(self.config, network, notice)

    def load_segmenter(self) -> None:
        """The same for `segment`. Its engine is built or loaded with the first frame."""
        network = load_segmenter(self.config)
        self._segmentation = Segmentation(self.config, network) if network else None

    def sense(self, sample: Sample | None) -> list[Pose | Transform | Evidence | Frame]:
        """Take one sample, or None at the end of a recording, and give what is now complete."""
        placed = self._rig.add(sample)
        return [self.witness.sweep(it) if isinstance(it, PlacedSweep) else it for it in placed]

    def segment(self, frame: Frame) -> list[LabelMap]:
        """Of a frame that `estimate` gets too. That takes up the labels whenever they are ready."""
        if not self._segmentation or not self._segmentation.is_due(frame):
            return []
        self._labels.expect(frame.picture.stamp_ns)
        try:
            segmented = self._segmentation(frame)
        except BadMessageError:  # `estimate` counts it.
            return []
        self._labels.add(segmented)
        return [segmented.map]

    def estimate(self, frame: Frame) -> list[DepthMap | LabelMap | Evidence]:
        assert self._depth, "load_model() comes first"
        try:
            depth = self._depth(frame, self._labels.newest)
        except BadMessageError as error:
            self.problems.add("image dropped", error)
            return []
        if own := depth.segmented:
            self._labels.add(own)
        view = self._labels.view(depth, frame.pose.epoch)
        return [depth, *([own.map] if own else []), self.witness.image(depth, frame, view)]

    def map_ground(self, evidence: Iterable[Evidence]) -> ElevationGrid | None:
        for item in evidence:
            self._elevation.add(item)
        return self._elevation.grid()

    def map_space(
        self, evidence: Iterable[Evidence], ground: ElevationGrid | None
    ) -> list[VoxelGrid | Hazards]:
        for item in evidence:
            self._occupancy.add(item)
        if not (timeline := self._occupancy.timeline):
            return []
        ground = ground if ground and timeline.covers(ground) else None
        space = self._occupancy.space(ground)
        return [space.grid, find_hazards(timeline, space, ground, self.config)]

    def process(self, sample: Sample | None) -> Iterator[Result]:
        """All the steps in turn, dropping nothing. Maps come once for each sweep and its depth."""
        for sensed in self.sense(sample):
            if self.segments and isinstance(sensed, Frame):
                if not self._segmentation:
                    self.load_segmenter()
                yield from self.segment(sensed)
            for item in self.estimate(sensed) if isinstance(sensed, Frame) else [sensed]:
                if not isinstance(item, Evidence):
                    yield item
                    continue
                if self._unmapped and not item.from_camera:
                    yield from self._map()
                self._unmapped.append(item)
                if item.from_camera:
                    yield from self._map()
        if sample is None and self._unmapped:
            yield from self._map()

    def _map(self) -> Iterator[Result]:
        evidence, self._unmapped = self._unmapped, []
        if ground := self.map_ground(evidence):
            yield ground
        yield from self.map_space(evidence, ground)
