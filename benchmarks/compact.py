"""The built-in network on unseen worlds, its speed, and `train depth` on the KITTI bags.

python benchmarks/compact.py [worlds] [speed]
DEPTH_PERCEPTION_TEST_DATA=... python benchmarks/compact.py kitti
"""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from depth_perception.config import Config
from depth_perception.evaluation.offline import score_bag
from depth_perception.inference.loader import load_network
from depth_perception.inference.timing import interleaved_s
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record
from depth_perception.training.recipe import ON_SITE
from depth_perception.tuning import tune_process

WORLDS = [
    ("mine", 101, "clear", 100),
    ("mine", 102, "clear", 100),
    ("mine", 103, "dust", 21),
    ("mine", 104, "night", 21),
    ("forest", 101, "clear", 21),
]
KITTI = ("kitti_turn", "kitti_no_odometry")
KITTI_STEPS = 300


def quiet(done, total):
    pass


def row(*cells):
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def scored(bag, model, **evaluation):
    """As `evaluate` scores it."""
    config = Config().updated({"model.name": str(model), "evaluation": evaluation})
    return score_bag(bag, config, quiet).summary


def camera_only(score):
    return score["depth"]["abs_rel"], score["depth"]["coverage"], score["network"]["abs_rel"]


def median_ms(models, rgb, rounds):
    configs = (Config().updated({"model.name": str(model)}).model for model in models)
    networks = [load_network(config, has_lidar=False)[0] for config in configs]
    contestants = [partial(network, focal_px=400.0) for network in networks]
    return 1000 * np.median(interleaved_s(contestants, rgb, rounds), axis=1)


def worlds(scratch):
    heading(
        *("World", "Camera-only AbsRel", "Coverage", "Network alone", "Label mIoU"),
        *("Voxel mIoU", "Voxel mIoU, camera only"),
    )
    for scene, seed, weather, frames in WORLDS:
        (bag := scratch / f"{scene}{seed}").mkdir()
        record(Drive(scene, seed, weather=weather), frames, bag)
        alone, both = (scored(bag, "compact", truth="exact", no_lidar=no) for no in (True, False))
        mious = (alone["labels"]["miou"], both["occupancy"]["miou"], alone["occupancy"]["miou"])
        row(f"{scene} {seed}, {weather}, {frames} frames", *camera_only(alone), *mious)


def speed(scratch):
    (ms,) = median_ms(["compact"], Drive("mine", 101).render(0).rgb, 200)
    heading("Image", "ms", "Frames a second")
    row("640 x 400", f"{ms:.1f}", round(1000 / ms))


def kitti(scratch):
    from depth_perception.training.compact.train import train

    bags = [Path(os.environ["DEPTH_PERCEPTION_TEST_DATA"], "bags", name) for name in KITTI]
    heading("Tested on", "Model", "Camera-only AbsRel", "Coverage", "Network alone")
    for learn, test in (bags, bags[::-1]):
        models = {"compact as shipped": "compact"}
        for teacher in ("none", "zoedepth"):
            recipe = replace(ON_SITE, sources=[learn], teacher=teacher, steps=KITTI_STEPS)
            out = scratch / f"{learn.name}_{teacher}"
            trained = train(recipe, Config(), out, lambda name: quiet)
            models[f"trained on {learn.name}, teacher {teacher}"] = trained.card
        for name, model in models.items():
            row(test.name, name, *camera_only(scored(test, model, no_lidar=True)))
    rgb = Drive("mine", 101, width=1242, height=375).render(0).rgb
    pupil_ms, teacher_ms = median_ms([trained.card, "zoedepth"], rgb, 10)
    print(
        f"\n{pupil_ms:.1f} ms against {teacher_ms:.0f} ms: {teacher_ms / pupil_ms:.0f} times faster"
    )


if __name__ == "__main__":
    tune_process()
    parts = {part.__name__: part for part in (worlds, speed, kitti)}
    with TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ("worlds", "speed"):
            parts[name](Path(folder))
