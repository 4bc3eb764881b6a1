"""Does an FCRN trained in simulation transfer better from RGB, RGB with labels, or semantic edges?

Each seed trains a segmenter and the three FCRNs on simulated mines, at half the shipped
resolution. They are scored on other mines, on forests, and on the real bags under
DEPTH_PERCEPTION_TEST_DATA.
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from depth_perception.config import Config
from depth_perception.evaluation.truth import MAX_TRUTH_M
from depth_perception.inference.framing import resized
from depth_perception.networks.compact import INPUTS, Compact
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact import worlds
from depth_perception.training.compact.learner import Learner, predict
from depth_perception.training.compact.site import as_view, shape_at
from depth_perception.training.compact.truths import read_truths
from depth_perception.training.compact.views import View
from depth_perception.tuning import tune_process

SHAPE = (worlds.HEIGHT // 2, worlds.WIDTH // 2)
RATE = 1e-2
BAGS = {
    "KITTI": ("kitti_turn", "kitti_no_odometry", "semantickitti"),
    "RELLIS": ("rellis_offroad",),
    "real forest": ("forest",),
    "nuScenes": ("nuscenes",),
}


def simulated(scene, first, count):
    indices = [n for n in range(first, first + 3 * count) if worlds.scene_of(n) == scene][:count]
    return [
        View(resized(rgb, SHAPE), depth_m[::2, ::2].copy(), labels[::2, ::2].copy(), focal_px / 2)
        for index in indices
        for rgb, depth_m, labels, focal_px, _ in worlds.world_views(0, index)
    ]


def real(bag, focal_px):
    """At the focal length of the training, and cropped to its field of view."""
    config = Config().updated({"evaluation.classes": "rellis" if "rellis" in bag.name else "auto"})
    return [
        as_view(known, shape_at(known.image.camera, focal_px)).cropped(*SHAPE)
        for known in read_truths(bag, config, 10, lambda done, total: None)
    ]


def trained(views, steps, seed):
    """The segmenter learns beside the first FCRN, and then serves the other two unchanged."""
    unlabelled = [view._replace(labels=np.full(SHAPE, UNLABELLED, np.uint8)) for view in views]
    segmenter = None
    for inputs in INPUTS:
        torch.manual_seed(seed)
        network = Compact(inputs, len(worlds.CLASSES))
        network.segmenter = segmenter or network.segmenter
        learner = Learner(network, unlabelled if segmenter else views, steps, RATE, seed)
        for _ in range(steps):
            learner.advance()
        segmenter = network.segmenter
        yield inputs, network


def mape(network, views):
    """In percent: as predicted, and with each image scaled by its median."""
    errors = []
    for view in views:
        scored = view.depth_m <= MAX_TRUTH_M
        ratio = predict(network, view)[0][scored] / view.depth_m[scored]
        errors.append([np.abs(each - 1).mean() for each in (ratio, ratio / np.median(ratio))])
    return 100 * np.mean(errors, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=800)
    options = parser.parse_args()
    tune_process()
    torch.set_num_threads(1)
    learn = simulated("mine", 30, 60)
    tests = {"other mines": simulated("mine", 0, 10), "simulated forest": simulated("forest", 0, 6)}
    if data := os.environ.get("DEPTH_PERCEPTION_TEST_DATA"):
        for name, bags in BAGS.items():
            folders = (Path(data, "bags", bag) for bag in bags)
            tests[name] = [view for bag in folders for view in real(bag, learn[0].focal_px)]
    scores = defaultdict(list)
    for seed in range(options.seeds):
        for inputs, network in trained(learn, options.steps, seed):
            for name, views in tests.items():
                scores[name, inputs].append(mape(network, views))
    for column, title in enumerate(("MAPE in %", "MAPE in %, median-scaled")):
        print(f"\n{title}: mean (least to most) of {options.seeds} seeds\n")
        print(f"| Test set | Images | {' | '.join(INPUTS)} |\n|---|---|---|---|---|")
        for name, views in tests.items():
            cells = (np.array(scores[name, inputs])[:, column] for inputs in INPUTS)
            text = (f"{c.mean():.1f} ({c.min():.1f} to {c.max():.1f})" for c in cells)
            print(f"| {name} | {len(views)} | {' | '.join(text)} |")


if __name__ == "__main__":
    main()
