"""`train segmenter` on CamVid: trained on `train`, scored on `test` through the exported card."""

import os
import resource
import tempfile
from pathlib import Path
from statistics import mean
from time import perf_counter

import typer

from depth_perception.cli import console
from depth_perception.training.segmenter import Recipe, train
from depth_perception.training.segmenter_data import open_images


def main(seed: int = 0, out: Path | None = None) -> None:
    """The time runs from reading the folder to the score. --out keeps the model."""
    started_s = perf_counter()
    images = open_images(Path(os.environ["DEPTH_PERCEPTION_TEST_DATA"], "datasets/camvid"), None)
    with tempfile.TemporaryDirectory() as scratch, console.progress_bars() as add_bar:
        iou = train(images, Recipe(seed=seed), out or Path(scratch, "camvid"), add_bar).iou
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu_s = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    print(f"{len(images.train)} training and {len(images.held_out)} test images\n")
    print("| mIoU | Seconds | CPU seconds |", " | ".join(iou), "|")
    print("|---" * (3 + len(iou)) + "|")
    each = " | ".join(f"{value:.2f}" for value in iou.values())
    print(f"| {mean(iou.values()):.3f} | {perf_counter() - started_s:.0f} | {cpu_s:.0f} | {each} |")


if __name__ == "__main__":
    typer.run(main)
