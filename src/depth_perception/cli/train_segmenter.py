"""`train segmenter`."""

from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

from depth_perception.cli import console
from depth_perception.errors import PerceptionError


def segmenter(
    folder: Annotated[Path, typer.Argument(help="Images, and a PNG of labels for each.")],
    out: console.Out,
    classes: Annotated[
        str | None,
        typer.Option(help="A class set's name or YAML file.", show_default="FOLDER/classes.yaml"),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Of descent.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of all that is random.")] = 0,
    backbone: Annotated[
        Path | None, typer.Option(help="A folder with DINOv2's files, if there is no internet.")
    ] = None,
) -> None:
    """Learn your own classes from a few dozen labelled images, on frozen DINOv2-small."""
    from depth_perception.files import check_output
    from depth_perception.inference.export import can_export

    if not can_export():
        raise PerceptionError("it needs transformers: install this package's [models] extra")
    check_output(out)
    from depth_perception.training.segmenter_data import open_images

    images = open_images(folder, classes)
    console.console.print(
        f"{len(images.names)} classes; {len(images.train)} images to learn from, "
        f"{len(images.held_out)} held out"
    )
    from depth_perception.training.segmenter import Recipe, train

    recipe = Recipe(seed=seed, backbone=backbone)
    with console.progress_bars() as add_bar:
        trained = train(images, replace(recipe, steps=steps or recipe.steps), out, add_bar)
    if trained.iou:
        each = ", ".join(f"{name} {iou:.2f}" for name, iou in trained.iou.items())
        typer.echo(f"mIoU on the held-out images: {mean(trained.iou.values()):.3f} ({each})")
    typer.echo(f"Wrote {trained.card}; the setting semantics.model takes this path")
