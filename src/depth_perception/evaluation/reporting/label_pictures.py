"""The report's pictures of labels."""

import cv2
import numpy as np

from depth_perception.arrays import Bytes
from depth_perception.evaluation.reference import Pixels
from depth_perception.evaluation.reporting.pictures import Colour, Panel, dots, panel
from depth_perception.semantics.classes import CLASS_COLOURS, coloured
from depth_perception.semantics.labels import LabelMap

_MOST_NAMED = 14


def label_panels(rgb: Bytes, labels: LabelMap, truth: Pixels | None) -> list[Panel]:
    names = labels.legend.names
    panels = [
        panel("Image", rgb),
        panel("Labels", coloured(labels.labels, names), legend=_legend(labels.labels, names)),
    ]
    if truth and truth.classes is not None:
        dim = np.asarray(cv2.resize(rgb, (truth.camera.width, truth.camera.height)) // 4, np.uint8)
        colours, points = coloured(truth.classes, truth.class_names), truth.points
        drawn = dots(dim, points.row, points.column, colours, 2 * (truth.dense_m is None))
        panels.append(panel("Truth", drawn, legend=_legend(truth.classes, truth.class_names)))
    return panels


def _legend(labels: Bytes, names: tuple[str, ...]) -> dict[str, Colour]:
    """Of the classes that cover the most."""
    counts = np.bincount(labels.ravel(), minlength=256)[: len(names)]
    most = [n for n in np.argsort(-counts)[:_MOST_NAMED].tolist() if counts[n]]
    return {names[n]: CLASS_COLOURS[names[n]] for n in most}
