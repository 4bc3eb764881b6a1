"""Views of a user's recordings, brought to one focal length, field of view and set of classes."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats
from depth_perception.config import Config
from depth_perception.depth.fit import fit_inverse_depth
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.references import References
from depth_perception.evaluation.sources import open_source
from depth_perception.geometry.camera import Camera
from depth_perception.inference.framing import Framing, Shape, resized
from depth_perception.inference.prior import Network
from depth_perception.semantics.class_set import COMMON
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.checkpoint import AddBar
from depth_perception.training.compact.model import size_rule
from depth_perception.training.compact.truths import Known, read_truths
from depth_perception.training.compact.views import Material, View, split
from depth_perception.training.compact.worlds import HEIGHT, WIDTH

_log = logging.getLogger(__name__)
_LEAST_SIDE = 32


def site_material(
    paths: Sequence[Path], config: Config, most: int, teacher: Network | None, add_bar: AddBar
) -> Material:
    """The first input's camera is the one that the model is for, and sets the focal length."""
    if config.evaluation.class_files and len(paths) > 1:
        raise PerceptionError(
            "--class-files belongs to one input; `label` each with its own, and give those folders"
        )
    for path in paths:  # A mistake in the last should not show only after minutes.
        with open_source(path, config.updated({"evaluation.no_lidar": True})) as opened:
            References(*opened)
    learn: list[View] = []
    held_out: list[View] = []
    shape, focal_px = (0, 0), 0.0
    for path in paths:
        views = []
        for known in read_truths(path, config, most, add_bar(f"reading {path.name}")):
            camera = known.image.camera
            if not focal_px:
                framing = Framing.of(size_rule((HEIGHT, WIDTH)), camera.height, camera.width)
                shape, focal_px = framing.network, camera.fx * framing.zoom
            own = shape_at(camera, focal_px)
            if min(own) < _LEAST_SIDE:
                raise PerceptionError(
                    f"the camera of {path} sees too little of what that of {paths[0]} sees; "
                    "leave one of them out"
                )
            views.append(as_view(known, own, teacher).cropped(*shape))
        some, others = split(views)
        learn, held_out = learn + some, held_out + others
    if not held_out:
        raise PerceptionError("validation needs an input with 8 or more images that have truth")
    field = np.min([view.labels.shape for view in learn], axis=0)
    if (share := field.prod() / np.prod(shape)) < 0.9:
        _log.warning("the inputs share only %.0f%% of the first camera's view", 100 * share)
    learn = [view.cropped(*field) for view in learn]
    return Material(learn, held_out, _keep_seen_classes(learn, held_out), shape)


def shape_at(camera: Camera, focal_px: float) -> Shape:
    """The size of this camera's image at that focal length, with even sides."""
    half = focal_px / camera.fx / 2
    return 2 * round(camera.height * half), 2 * round(camera.width * half)


def as_view(known: Known, shape: Shape, teacher: Network | None = None) -> View:
    image, camera = known.image, known.image.camera
    depth_m = _gathered(known.depth_m, ~np.isnan(known.depth_m), shape, np.nan)
    labels = _gathered(known.labels, known.labels != UNLABELLED, shape, UNLABELLED)
    taught_m = _taught_m(teacher, known, depth_m) if teacher else None
    if image.seen is not None:
        unseen = _gathered(~image.seen, ~image.seen, shape, False)
        for blank in (depth_m, depth_m if taught_m is None else taught_m):
            blank[unseen] = np.nan
    zoom = Framing((camera.height, camera.width), shape, shape).zoom
    with np.errstate(over="ignore"):  # What is beyond 65 km is as good as sky.
        depth_m = depth_m.astype(np.float16)
    return View(resized(image.rgb, shape), depth_m, labels, camera.fx * zoom, taught_m)


def _gathered(values: NDArray[Any], known: NDArray[Any], shape: Shape, blank: Any) -> NDArray[Any]:
    """Each pixel takes the known value that is nearest its centre. Sampling would lose most."""
    zoom = np.divide(shape, values.shape)
    at = (np.argwhere(known) + 0.5) * zoom
    last_is_nearest = np.argsort(-np.abs(at % 1 - 0.5).sum(axis=1), kind="stable")
    gathered = np.full(shape, blank, values.dtype)
    gathered[tuple(at[last_is_nearest].astype(int).T)] = values[known][last_is_nearest]
    return gathered


def _taught_m(teacher: Network, known: Known, true_m: Floats) -> Floats:
    """The teacher's depth, fitted to the truth, where there is no truth."""
    prior, size = teacher(known.image.rgb, known.image.camera.fx), true_m.shape[::-1]
    inverse = np.asarray(cv2.resize(prior.inverse_depth, size), np.float32)
    solid = np.isfinite(true_m)
    if not (fit := fit_inverse_depth(inverse[solid], true_m[solid])):
        return np.full(true_m.shape, np.nan, np.float16)
    taught_m = 1 / np.maximum(fit(inverse), 1e-3)
    if prior.sky is not None:
        taught_m[cv2.resize(prior.sky.astype(np.float32), size) > 0.5] = np.inf
    return np.where(np.isnan(true_m), taught_m, np.nan).astype(np.float16)


def _keep_seen_classes(learn: list[View], held_out: list[View]) -> tuple[str, ...]:
    """Numbers the labels anew, so that the model claims no class that it was never shown."""
    counts = np.sum([np.bincount(view.labels.ravel(), minlength=256) for view in learn], axis=0)
    seen = np.flatnonzero(counts[: len(COMMON)])
    seen = seen if len(seen) > 1 else seen[:0]
    table = np.full(256, UNLABELLED, np.uint8)
    table[seen] = np.arange(len(seen))
    for view in learn + held_out:
        view.labels[:] = table[view.labels]
    return tuple(COMMON[index] for index in seen)
