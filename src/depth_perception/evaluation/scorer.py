"""Results against truth, whether they come from the pipeline itself, over DDS or from files."""

import platform
from collections import defaultdict
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import cv2
import numba
import numpy as np

from depth_perception import __version__
from depth_perception.config import NONE, Config
from depth_perception.depth.depth_map import DepthMap, DepthStatus
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.evaluation.depth_scores import DepthScores, Estimate
from depth_perception.evaluation.label_scores import LabelScores
from depth_perception.evaluation.map_scores import MapScores, keep_last
from depth_perception.evaluation.metrics.series import FrameTable
from depth_perception.evaluation.reference import Reference
from depth_perception.evaluation.references import LABELS, LIDAR, References
from depth_perception.evaluation.saved import SavedPredictions
from depth_perception.evaluation.score import Score
from depth_perception.evaluation.sources import Source
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.recordings.datasets.dataset import Dataset
from depth_perception.recordings.reader import Record
from depth_perception.recordings.tally import Tally, cautions
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.images import Picture
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig
from depth_perception.sensors.topics import Sample

_MOST_TRUTHS, _MOST_DEPTHS = 100, 30
_WARM_UP_FRAMES = 2  # They build engines and compile kernels.
_UNREADABLE = "frame not scored"
_SAVED_STATUS = {"backend": "", "notice": "", "motion_source": None}


def as_given(config: Config) -> Config:
    """The settings of the pipeline that is being scored."""
    return config.updated({"topics.lidar": NONE}) if config.evaluation.no_lidar else config


class Scorer:
    """Every record goes through `withhold`, every result to `add`, and each end to `end`."""

    def __init__(self, source: Source, config: Config) -> None:
        self._source, self._config = source, config
        self._references = references = References(source, config)
        self._table, self._problems, self._tally = FrameTable(), Problems(), Tally()
        self._depth = DepthScores(config.evaluation, self._table)
        self._maps = MapScores(references.classes.set, self._table)
        self._labels = LabelScores(references.classes.set)
        self._saved = None
        if config.evaluation.predictions:
            self._saved = SavedPredictions(config, references, self._problems)
        # Nodes publish no pose where they have no source of one, so it is worked out here again.
        self._unposed = None
        if not references.withholds or config.motion.source == NONE:
            self._unposed = Rig(as_given(source.pinned(config)), Problems(quiet=True))
        self._truths: dict[int, Reference] = {}
        self._depths: dict[int, DepthMap] = {}
        self._status: DepthStatus | None = None
        self._first: dict[str, bytes] = {}
        self._sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        self.images = self.published = 0
        self.timing: dict[str, float] = defaultdict(float)  # Seconds, entered with the next depth

    @property
    def frames(self) -> int:
        return self._depth.frames

    def withhold(self, record: Record | None) -> list[Sample]:
        """Take a record, or None at the end of a recording, and give what the pipeline may have."""
        given, references = self._references.add(record)
        if (
            record
            and record.input.role in ("image", "lidar")
            and record.input.role not in self._first
        ):
            self._first[record.input.role] = sha256(record.data).digest()
        self.images += bool(record and record.input.role == "image")
        for sample in given if record else [None]:
            if isinstance(sample, Picture) and self._references.has_maps(sample.stamp_ns):
                self._maps.want(sample.stamp_ns)
            for placed in self._unposed.add(sample) if self._unposed else ():
                if isinstance(placed, Pose) and placed.source == NONE:
                    self._maps.add(placed.link)
        for reference in references:
            self._add_reference(reference)
        return given

    def add(self, result: object) -> None:
        """A Transform stands for a Pose. Results that have no score are passed over."""
        try:
            if isinstance(result, DepthMap):
                self._add_depth(result)
            elif isinstance(result, Pose):
                self._maps.add(result.link)
            elif isinstance(result, LabelMap):
                self._labels.add(result)
            elif isinstance(result, Transform | ElevationGrid | VoxelGrid):
                self._maps.add(result)
        except BadMessageError as error:
            self._problems.add(_UNREADABLE, error)

    def end(self) -> None:
        """Every result of a recording has been added."""
        try:
            self._maps.add(None)
        except BadMessageError as error:
            self._problems.add(_UNREADABLE, error)

    def running(self) -> dict[str, float]:
        """The main figures so far. Those of depth go by their bare names."""
        maps = self._maps.summary(self._references.manners)
        return {name: total / count for name, (total, count) in self._sums.items()} | {
            f"{group}.{name}": value
            for group, scores in maps.items()
            for name, value in (scores or {}).items()
            if isinstance(value, float)
        }

    def score(self, problems: list[str], peak_memory_mb: float | None = None) -> Score:
        """`problems` is what the pipeline had to leave out."""
        references, evaluation, status = self._references, self._config.evaluation, self._status
        if isinstance(self._source, Dataset):  # That is how it begins each clip.
            problems = [text for text in problems if not text.startswith("maps reset")]
        problems = problems + self._problems.summary()
        depth, network = self._depth.summary("depth"), self._depth.summary("network")
        maps = self._maps.summary(references.manners)
        answered = any(scores and scores["abs_rel"] is not None for scores in (depth, network))
        if not answered and not (self._saved and maps["occupancy"]):
            raise PerceptionError(
                f"nothing in {self._source.path} could be scored: {self._why(problems)}"
            )
        if depth and depth["abs_rel"] is None:
            problems.append("no source of scale, so no depth was published; see the network alone")
        problems += self._tally.faults() + cautions(self._config, self._source.path)
        told = {name: getattr(status, name) for name in _SAVED_STATUS} if status else _SAVED_STATUS
        name = self._source.path.resolve().name.encode()
        summary = {
            "input": str(self._source.path),
            "model": status.model if status else f"saved: {evaluation.predictions}",
            "depth": depth,
            "network": network,
            "labels": self._labels.summary(),
            **maps,
            "timing": self._timing(peak_memory_mb) if status else None,
            "frames": self.frames or maps["occupancy"]["maps"],
            "images": self._source.count("image"),
            "problems": problems + references.notes(),
            **told,
            "protocol": evaluation.protocol,
            "truth": references.kind,
            "anchor_every": evaluation.anchor_every if references.withholds else None,
            "input_id": sha256(name + b"".join(sorted(self._first.values()))).hexdigest()[:16],
            "distribution": self._depth.distribution.summary(),
            "config": self._config.flat(),
            "versions": _versions(),
        }
        frames: dict[str, list[Any]] = {"frame": list(map(self._name, self._table.stamps_ns))}
        frames |= self._table.columns()
        parts = (self._depth, self._labels, self._maps)
        figures = [figure for part in parts for figure in part.figures(self._name)]
        return Score(summary, frames, figures)

    def _name(self, stamp_ns: int) -> str:
        return self._references.classes.image_names(stamp_ns)[0]

    def _add_reference(self, reference: Reference) -> None:
        try:
            if self._saved:
                estimate, voxels = self._saved.of(reference.frame)
                if estimate:
                    self._depth.add(estimate, reference)
                if voxels:
                    self._maps.add_voxels(voxels, reference)
                return
            self._maps.add(reference)
            self._truths[reference.frame.picture.stamp_ns] = reference
            self._match(reference.frame.picture.stamp_ns)
        except BadMessageError as error:
            self._problems.add(_UNREADABLE, error)

    def _add_depth(self, depth: DepthMap) -> None:
        self._status = status = depth.status
        self.published += 1
        self._tally.add(status)
        own = {name: getattr(status, name) for name in ("network_s", "fusion_s", "latency_s")}
        self._table.add(depth.stamp_ns, "timing", own | self.timing)
        self.timing.clear()
        self._depths[depth.stamp_ns] = depth
        self._match(depth.stamp_ns)

    def _match(self, stamp_ns: int) -> None:
        if stamp_ns in self._truths and stamp_ns in self._depths:
            depth, reference = self._depths.pop(stamp_ns), self._truths.pop(stamp_ns)
            estimate = Estimate(
                depth.camera, depth.depth_m, depth.sigma_m, depth.prior, depth.status.prior_kind
            )
            for name, value in self._depth.add(estimate, reference).items():
                self._sums[name][0] += value
                self._sums[name][1] += 1
            self._labels.add_truth(reference, depth.camera)
        keep_last(self._truths, _MOST_TRUTHS)
        keep_last(self._depths, _MOST_DEPTHS)

    def _timing(self, peak_memory_mb: float | None) -> dict[str, Any]:
        series = {
            name: values[min(_WARM_UP_FRAMES, len(values) - 1) :]
            for name, values in self._table.group("timing").items()
        }
        return {
            **{
                name: {f"p{p}": float(np.percentile(values, p)) for p in (50, 95, 99)}
                for name, values in series.items()
            },
            "rate_hz": 1 / float(series["frame_s"].mean()) if "frame_s" in series else None,
            "dropped_frames": max(self.images - self.published, 0),
            "peak_memory_mb": peak_memory_mb,
        }

    def _why(self, problems: list[str]) -> str:
        kind = self._references.kind
        if self._saved and not self._saved.found and _UNREADABLE not in self._problems.counts:
            return self._saved.why_none()
        if causes := problems or self._references.lidar.problems.summary():
            return "; ".join(causes)
        if not self._status and not self._saved:
            return "no depth was published"
        if not self.frames and kind == LIDAR:
            return "no withheld LiDAR return falls inside the image; check the transforms"
        if not self.frames:
            return (
                "the labels are of another recording"
                if kind == LABELS
                else "it has no truth in range"
            )
        if not self._status:
            return "the predictions hold no depth where there is truth"
        return f"model '{self._status.model}' found no source of scale, so all depth is unknown"


def _versions() -> dict[str, str]:
    return {
        "depth_perception": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        **{module.__name__: module.__version__ for module in (np, cv2, numba)},
        **{name: version(name) for name in ("openvino", "kiss-icp")},
    }
