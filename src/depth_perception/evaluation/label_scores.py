"""The published labels against whatever classes the truth has."""

from collections.abc import Callable
from statistics import mean
from typing import Any

import numpy as np

from depth_perception.evaluation.map_scores import keep_last
from depth_perception.evaluation.metrics.labels import Pairs, count_pairs, iou_by_class
from depth_perception.evaluation.reference import Pixels, Reference
from depth_perception.evaluation.reporting import pictures
from depth_perception.evaluation.reporting.label_pictures import label_panels
from depth_perception.geometry.camera import Camera
from depth_perception.semantics.class_set import SKY, ClassSet
from depth_perception.semantics.labels import LabelMap, resized_labels

_MOST_WAITING = 60


class LabelScores:
    """Labels and their truth may come in either order."""

    def __init__(self, classes: ClassSet) -> None:
        self._classes, self._pairs, self._frames = classes, Pairs(), 0
        self._labels: dict[int, LabelMap] = {}
        self._truths: dict[int, tuple[Reference, Camera]] = {}
        self._shown: tuple[LabelMap, Reference, Pixels | None] | None = None

    def add(self, labels: LabelMap) -> None:
        self._classes.learn(labels.legend)
        self._labels[labels.stamp_ns] = labels
        self._match(labels.stamp_ns)

    def add_truth(self, reference: Reference, camera: Camera) -> None:
        """`camera` is that of the depth."""
        self._truths[reference.frame.picture.stamp_ns] = reference, camera
        self._match(reference.frame.picture.stamp_ns)

    def summary(self) -> dict[str, Any] | None:
        if not self._shown:
            return None
        true_names = {true for true, _ in self._pairs}
        common = self._classes.common(true_names, self._shown[0].legend.names)
        by_class, accuracy = iou_by_class(self._pairs, *common)
        if not by_class:
            return None
        scores = {"miou": mean(by_class.values()), "accuracy": accuracy}
        return scores | {"by_class": by_class, "frames": self._frames}

    def figures(self, name_of: Callable[[int], str]) -> list[pictures.Figure]:
        if not self._shown:
            return []
        labels, reference, truth = self._shown
        frame = reference.frame
        rgb = frame.lens.rectify(frame.picture.rgb(), labels.labels.size).rgb
        title = f"Labels, at {name_of(labels.stamp_ns)}"
        return [pictures.Figure(title=title, panels=label_panels(rgb, labels, truth))]

    def _match(self, stamp_ns: int) -> None:
        if stamp_ns in self._labels and stamp_ns in self._truths:
            self._score(self._labels.pop(stamp_ns), *self._truths.pop(stamp_ns))
        keep_last(self._labels, _MOST_WAITING)
        keep_last(self._truths, _MOST_WAITING)

    def _score(self, labels: LabelMap, reference: Reference, camera: Camera) -> None:
        truth = _with_sky(reference.pixels(camera, np.inf))
        self._shown = labels, reference, truth
        if truth and truth.classes is not None:
            image = resized_labels(labels.labels, truth.camera.height, truth.camera.width)
            predicted = image[truth.points.row, truth.points.column]
            names = labels.legend.names
            self._pairs += count_pairs(truth.classes, truth.class_names, predicted, names)
            self._frames += 1


def _with_sky(truth: Pixels | None) -> Pixels | None:
    """Truth tells the sky by its depth."""
    if truth is None or truth.classes is None:
        return None
    names = tuple(dict.fromkeys([*truth.class_names, SKY]))
    classes = np.where(np.isposinf(truth.points.depth_m), np.uint8(names.index(SKY)), truth.classes)
    return Pixels(truth.camera, truth.points, classes, names, truth.dense_m)
