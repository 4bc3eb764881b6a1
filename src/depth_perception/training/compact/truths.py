"""The images of a bag, a folder of labels or a data set, with the densest truth that it has."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.config import Config
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.evaluation.labelling.dense_depth import dense_depth
from depth_perception.evaluation.labelling.given_classes import GivenClasses
from depth_perception.evaluation.labelling.stack import Stack, Stacker
from depth_perception.evaluation.reference import Reference
from depth_perception.evaluation.references import LIDAR, References
from depth_perception.evaluation.sources import open_source, played
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.recordings.offline import OnProgress
from depth_perception.semantics.class_file import NO_CLASS
from depth_perception.semantics.class_set import COMMON, GEOMETRIC, SKY
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.recorded import evenly

_log = logging.getLogger(__name__)
_ASPECT_TOLERANCE = 0.02


class Known(NamedTuple):
    """Depth and labels cover the whole image, each at a size of its own."""

    image: RectifiedImage
    depth_m: Floats  # NaN is unknown and +Inf is sky
    labels: Bytes  # Indices into COMMON, or UNLABELLED


def read_truths(path: Path, config: Config, most: int, on_progress: OnProgress) -> Iterator[Known]:
    """Where there is only a LiDAR, its sweeps are stacked as `label` stacks them."""
    with open_source(path, config.updated({"evaluation.no_lidar": True})) as (source, config):
        references, count, done = References(source, config), source.count("image"), 0
        items: Iterable[Stack | Reference]
        if references.kind == LIDAR:
            items = stacker = Stacker(source, config)
            given, problems = stacker.classes, stacker.problems
        else:
            given, problems = references.classes, references.lidar.problems
            items = (e for record in played(source, problems) for e in references.add(record)[1])
        chosen: Iterator[Stack | Reference] = evenly(items, count, most)
        for item in chosen:
            try:
                known = _known(item, given, config, path)
            except BadMessageError as error:
                problems.add("image dropped", error)
                continue
            if known:
                done += 1
                on_progress(done, min(count, most))
                yield known
        if not done:
            causes = "".join(f"; {cause}" for cause in problems.summary())
            raise PerceptionError(f"no image of {path} has any true depth{causes}")
        on_progress(done, done)
        problems.counts.pop("maps reset", None)  # Training has no maps.
        given.problems()  # It raises if no class file was matched.
        for problem in problems.summary():
            _log.warning("%s: %s", path.name, problem)


def _known(
    item: Stack | Reference, given: GivenClasses, config: Config, path: Path
) -> Known | None:
    frame = item.frame
    image = frame.lens.rectify(frame.picture.rgb(), config.depth.max_pixels)
    if isinstance(item, Stack):
        depth_m, _, classes = dense_depth(item, image.camera)
        names = GEOMETRIC if given.of_points(frame) is None else given.set.names
    elif pixels := item.pixels(image.camera, np.inf):
        shape, at = (pixels.camera.height, pixels.camera.width), pixels.points
        depth_m, classes = np.full(shape, np.nan, np.float32), np.zeros(shape, np.uint8)
        depth_m[at.row, at.column], names = at.depth_m, pixels.class_names
        if pixels.classes is not None:
            classes[at.row, at.column] = pixels.classes
    else:
        return None
    if (painted := given.of_pixels(frame)) is not None:
        classes, names = painted, given.set.names
    width, height = frame.lens.ideal.width, frame.lens.ideal.height
    for what, (rows, columns) in (("depth", depth_m.shape), ("labels", classes.shape)):
        if abs(columns * height / (rows * width) - 1) > _ASPECT_TOLERANCE:
            raise PerceptionError(
                f"{path} has {what} of {columns}x{rows} for an image of {width}x{height}"
            )
    if not np.isfinite(depth_m).any():
        return None
    labels = _common(classes * np.uint8(names != GEOMETRIC), names, given, path)
    if labels.shape == depth_m.shape and (labels != UNLABELLED).any():
        labels[np.isposinf(depth_m)] = COMMON.index(SKY)
    return Known(image, depth_m, labels)


def _common(classes: Bytes, names: tuple[str, ...], given: GivenClasses, path: Path) -> Bytes:
    table = np.full(256, UNLABELLED, np.uint8)
    for index, name in enumerate(names):
        kinds = (COMMON.index(kind) for kind in given.set.lineage(name) if kind in COMMON)
        table[index] = next(kinds, UNLABELLED)
    present = np.flatnonzero(np.bincount(classes.ravel())[1:]) + 1
    if unknown := [names[n] for n in present if table[n] == UNLABELLED and names[n] != NO_CLASS]:
        raise PerceptionError(
            f"{path} has labels of unknown classes: {', '.join(unknown)}; give --classes a set "
            "that names each id and says what it is a kind of (see docs/semantics.md)"
        )
    return table[classes]
