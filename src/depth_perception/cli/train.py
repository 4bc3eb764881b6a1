"""`train`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from depth_perception.cli import console, train_depth, train_segmenter
from depth_perception.errors import PerceptionError
from depth_perception.training.recipe import ADAPTING, AFRESH

app = typer.Typer(no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train the project's own networks."""
    if not find_spec("torch"):
        raise PerceptionError("training needs torch: install this package's [models] extra")


@app.command()
def fusion(
    out: Annotated[
        Path, typer.Option(help="A new or empty folder, or an interrupted training's to resume.")
    ],
    bags: Annotated[
        list[Path] | None,
        typer.Argument(help="Bags of one rig to adapt to. With none, train on generated scenes."),
    ] = None,
    model: console.Model = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of all that is random.")] = 0,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, help="Of descent.", show_default=f"{AFRESH.steps}; {ADAPTING.steps} with bags"
        ),
    ] = None,
    scenes: Annotated[
        int | None,
        typer.Option(
            min=1, help="To generate.", show_default=f"{AFRESH.scenes}; {ADAPTING.scenes} with bags"
        ),
    ] = None,
    frames: Annotated[
        int, typer.Option(min=8, help="The most to take from each bag.")
    ] = ADAPTING.frames,
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Adapt depth fusion to a rig from its own LiDAR, with no labels, or train it afresh."""
    from depth_perception.training.fusion import train

    settings = console.settings(config, overrides, {"model.name": model})
    recipe = replace(ADAPTING, bags=bags, frames=frames) if bags else AFRESH
    recipe = replace(recipe, seed=seed, steps=steps or recipe.steps, scenes=scenes or recipe.scenes)
    recipe = replace(recipe, drives=recipe.drives * recipe.scenes // AFRESH.scenes)
    with console.progress_bars() as add_bar:
        trained = train(recipe, settings, out, add_bar)
    if scores := trained.held_back_abs_rel:
        typer.echo(f"AbsRel on held-back frames: {scores[0]:.4f} before, {scores[1]:.4f} after")
    typer.echo(f"Wrote {trained.path}; the setting depth.fusion takes this path")


app.command()(train_depth.depth)
app.command()(train_segmenter.segmenter)
