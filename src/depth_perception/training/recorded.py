"""Examples from a bag: some of the LiDAR's rings are given, and the others are the answer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np

from depth_perception.config import Config, EvaluationConfig
from depth_perception.depth.anchors import lidar_anchors
from depth_perception.depth.fit import LEAST_ANCHORS
from depth_perception.depth.fusion_surroundings import Surroundings, grid_stride
from depth_perception.evaluation.rings import RingSplit
from depth_perception.evaluation.truth import LidarTruth, Truth
from depth_perception.inference.prior import Network
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.frames import Frame
from depth_perception.training.examples import Examples, fitted_prior, pick

# One ring in each of these is given in turn. None can be held back at the LiDAR's full density.
_EVERY = (2, 3, 3, 4, 4, 4, 4, 5, 6, 8, 16)
_KEPT = 1500
_Item = TypeVar("_Item")


def evenly(items: Iterable[_Item], count: int, most: int) -> Iterator[_Item]:
    """At most `most` of about `count` items."""
    share = min(most / max(count, 1), 1)
    for seen, item in enumerate(items):
        if int((seen + 0.5) * share + 0.5) > int((seen - 0.5) * share + 0.5):
            yield item


def lidar_frames(bag: Bag, truth: LidarTruth, most: int) -> Iterator[Frame]:
    """Frames that have a sweep, spread evenly over the bag."""

    def truths() -> Iterator[Truth]:
        for record in bag.records(truth.problems):
            for sample in record.samples:
                yield from truth.add(sample)
        yield from truth.add(None)

    return (each.frame for each in evenly(truths(), bag.count("image"), most))


def recorded(
    random: np.random.Generator, frame: Frame, network: Network | None, config: Config
) -> Iterator[Examples]:
    assert frame.lidar
    image = frame.lens.rectify(frame.picture.rgb(), config.depth.max_pixels)
    camera, sweep, guess = image.camera, frame.lidar.sweep, None
    if network:
        guess = network(image.rgb, camera.fx).inverse_depth
        guess = np.asarray(cv2.resize(guess, (camera.width, camera.height)), np.float32)
    points_m = frame.lidar_points_m()
    solid = np.True_ if sweep.airborne is None else ~sweep.airborne
    for turn, every in enumerate(_EVERY):
        ring = sweep.ring
        shifted = replace(sweep, ring=ring + turn) if ring is not None and ring.any() else sweep
        given = RingSplit(EvaluationConfig(anchor_every=every)).given(shifted)
        anchors = lidar_anchors(points_m[given & solid], camera)
        answers = Truth(frame, ~given & solid).in_image(camera)
        if min(len(anchors), len(answers.depth_m)) >= LEAST_ANCHORS:
            stride = grid_stride(camera.height, camera.width)
            around = Surroundings(image, anchors, *fitted_prior(guess, anchors), stride)
            yield pick(random, around, (answers.column, answers.row), 1 / answers.depth_m, _KEPT)
