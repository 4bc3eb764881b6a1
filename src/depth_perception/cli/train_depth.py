"""`train depth`."""

import os
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from depth_perception.cli import console
from depth_perception.cli.evaluate import Classes, ClassFiles
from depth_perception.errors import PerceptionError
from depth_perception.training.recipe import ON_SITE, SIMULATED


class Inputs(Enum):
    RGB = "rgb"
    LABELS = "labels"
    EDGES = "edges"


def depth(
    out: Annotated[
        Path, typer.Option(help="A new or empty folder, or an interrupted training's to resume.")
    ],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[INPUT]...",
            help="Bags, labels or data sets, the target camera's first. With none, the simulator.",
        ),
    ] = None,
    teacher: Annotated[
        str, typer.Option(metavar="MODEL", help="A large model, for where there is no truth.")
    ] = ON_SITE.teacher,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="compact, a card from this command, or none.",
            show_default=f"{ON_SITE.start}; {SIMULATED.start} for the simulator",
        ),
    ] = None,
    inputs: Annotated[
        Inputs | None,
        typer.Option(help="What the depth network is given.", show_default="as in --start"),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Of six images each.",
            show_default=f"{ON_SITE.steps}; {SIMULATED.steps} for the simulator",
        ),
    ] = None,
    frames: Annotated[
        int, typer.Option(min=8, help="The most to take from each input.")
    ] = ON_SITE.frames,
    worlds: Annotated[
        int, typer.Option(min=2, help="To simulate, if there is no input.")
    ] = SIMULATED.worlds,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of all that is random.")] = 0,
    classes: Classes = None,
    class_files: ClassFiles = None,
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Fit the compact network to your site, or train it afresh on the simulator."""
    # Threads that spin while they wait make a step many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from depth_perception.training.compact.train import train

    if not sources and teacher != SIMULATED.teacher:
        raise PerceptionError("--teacher needs an INPUT; the simulator's truth is complete")
    options = {"evaluation.classes": classes, "evaluation.class_files": class_files}
    settings = console.settings(config, overrides, options)
    recipe = ON_SITE if sources else SIMULATED
    recipe = replace(recipe, sources=sources or (), teacher=teacher, frames=frames, worlds=worlds)
    recipe = replace(recipe, steps=steps or recipe.steps, start=start or recipe.start, seed=seed)
    if inputs:
        recipe = replace(recipe, inputs=inputs.value)
    with console.progress_bars() as add_bar:
        trained = train(recipe, settings, out, add_bar)
    before = f"{trained.abs_rel_before:.3f} before, " if trained.abs_rel_before else ""
    typer.echo(f"AbsRel on held-out images: {before}{trained.abs_rel:.3f} after training")
    typer.echo(f"Classes: {', '.join(trained.classes) or 'none, as the inputs have no labels'}")
    typer.echo(f"Wrote {trained.card}; --model takes this path")
