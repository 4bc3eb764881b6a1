"""Where a recording's truth comes from, and what of the recording a pipeline may have."""

from collections import deque
from functools import partial
from pathlib import Path

import cv2

from depth_perception.arrays import Floats
from depth_perception.config import Config
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.evaluation.labelling.given_classes import GivenClasses
from depth_perception.evaluation.reference import (
    AccumulatedReference,
    ExactReference,
    Reference,
    StoredReference,
)
from depth_perception.evaluation.sources import Source
from depth_perception.evaluation.truth import LidarTruth, Truth
from depth_perception.recordings.annotation import Annotation
from depth_perception.recordings.datasets import unscenes3d
from depth_perception.recordings.datasets.dataset import Dataset
from depth_perception.recordings.labels import Labels
from depth_perception.recordings.reader import Record
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.topics import Sample

LIDAR, LABELS, EXACT, DATA_SET = "withheld LiDAR", "labels", "exact", "data set"
_GIVEN_SWEEPS = 200
_SAME_IMAGE = 4  # Grey levels


class References:
    def __init__(self, source: Source, config: Config) -> None:
        self._source, self._config = source, config.evaluation
        self.lidar = LidarTruth(source.pinned(config))
        self.classes = GivenClasses(source, config.evaluation)
        self.bag_images = 0 if isinstance(source, Dataset) else source.count("image")
        self.withholds = "lidar" in source.inputs and not config.evaluation.no_lidar
        self._given_m: deque[Floats] = deque(maxlen=_GIVEN_SWEEPS)
        self._epoch: int | None = None
        if self._config.truth == EXACT:
            from depth_perception.evaluation.exact import ExactTruth  # The simulator loads slowly.

            self.kind, self._exact = EXACT, ExactTruth(source.path)
        elif self._config.truth:
            self.kind, self._labels = LABELS, Labels(Path(self._config.truth))
            self._labelled, self._checked = set(self._labels.stamps_ns), False
            if self.withholds and self._labels.anchor_every != self._config.anchor_every:
                raise PerceptionError(
                    f"{self._config.truth} was made with --anchor-every "
                    f"{self._labels.anchor_every}, and holds the rings that any other would "
                    "give; use that, or --no-lidar"
                )
        elif isinstance(source, Dataset) and any(s.annotation for _, s in source.shots.values()):
            self.kind = DATA_SET
        else:
            self.kind = LIDAR
        if "image" not in source.inputs:
            raise PerceptionError(f"{source.path} has no camera images")
        if self.kind == LIDAR and "lidar" not in source.inputs:
            raise PerceptionError(f"{source.path} has no LiDAR to score against")

    @property
    def is_unscenes3d(self) -> bool:
        return isinstance(self._source, Dataset) and self._source.kind == unscenes3d.NAME

    @property
    def manners(self) -> tuple[str, ...]:
        """The ways of scoring occupancy that this truth allows, its own first."""
        if self.kind == DATA_SET:  # It does not say which voxels were observed.
            return ("unscenes3d",)
        return ("semantickitti",) if self.kind == LIDAR else ("semantickitti", "unscenes3d")

    def notes(self) -> list[str]:
        """What the reader of a result must know about its truth."""
        notes = self.classes.problems()
        if self.is_unscenes3d and self.kind == DATA_SET and self.withholds:
            notes.append(
                "cells and voxels that hold a given return are left out, which lowers IoU; "
                "only --no-lidar compares with published figures"
            )
        return notes

    def has_maps(self, stamp_ns: int) -> bool:
        """Whether the maps are scored at this image, which must be a recent one."""
        if self.kind == EXACT:
            return self._exact.has_maps(stamp_ns)
        if self.kind == DATA_SET:
            return self.is_unscenes3d
        return self.classes.image_number(stamp_ns) % self._config.map_every == 0

    def add(self, record: Record | None) -> tuple[list[Sample], list[Reference]]:
        """What of it the pipeline is given, and the truth that is now complete."""
        references = []
        for sample in self.classes.samples(record) if record else [None]:
            for item in self.lidar.place(sample):
                if isinstance(item, PlacedSweep):
                    self._remember_given(item)
                elif reference := self._reference(item):
                    references.append(reference)
        given = map(self.lidar.input_for_pipeline, record.samples if record else [])
        return [sample for sample in given if sample], references

    def _remember_given(self, placed: PlacedSweep) -> None:
        if self.is_unscenes3d and self.kind == DATA_SET:
            if placed.pose.epoch != self._epoch:
                self._given_m.clear()
            self._epoch = placed.pose.epoch
            self._given_m.append(placed.origin_m + placed.rays_m[~self.lidar.withheld(placed)])

    def _reference(self, truth: Truth) -> Reference | None:
        stamp_ns = truth.frame.picture.stamp_ns
        if self.kind == LIDAR:
            return Reference(truth, self.classes) if truth.frame.lidar else None
        if self.kind == EXACT:
            return ExactReference(truth, self.classes, partial(self._exact.annotation, truth.frame))
        if self.kind == LABELS:
            if stamp_ns not in self._labelled:
                return None
            if not self._checked:
                self._check_labels(truth.frame)
            return StoredReference(truth, self.classes, partial(self._from_labels, stamp_ns))
        assert isinstance(self._source, Dataset)
        load = self._source.shots[stamp_ns][1].annotation
        return load and AccumulatedReference(truth, self.classes, load, tuple(self._given_m))

    def _check_labels(self, frame: Frame) -> None:
        """Stamps alone do not tell two recordings apart, nor a camera from the one beside it."""
        try:
            theirs = self._labels.rgb(frame.picture.stamp_ns)
            ours = frame.lens.rectify(frame.picture.rgb(), theirs.size).rgb
        except BadMessageError:
            return
        small = [cv2.resize(rgb, (64, 40), interpolation=cv2.INTER_AREA) for rgb in (ours, theirs)]
        if cv2.absdiff(*small).mean() > _SAME_IMAGE:
            raise PerceptionError(
                f"{self._labels.folder} labels the images of {self._labels.bag}, and not these"
            )
        self._checked = True

    def _from_labels(self, stamp_ns: int) -> Annotation:
        labels = self._labels.frame(stamp_ns)
        return labels.annotation(self._labels.class_names, withheld=self.withholds)
