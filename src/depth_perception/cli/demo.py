"""`demo`."""

from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from depth_perception.cli import console
from depth_perception.errors import PerceptionError

_FRAMES = 30


def demo(
    bag: Annotated[Path | None, typer.Option(help="Your bag, instead of a simulated mine.")] = None,
    out: Annotated[Path, typer.Option(help="Its own earlier output is replaced.")] = Path(
        "out/demo"
    ),
    model: Annotated[
        str | None, typer.Option(help=console.MODEL_HELP, show_default="compact; none with --bag")
    ] = None,
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Replay a drive through the real nodes, on localhost, and write a report."""
    if not find_spec("rclpy"):
        raise PerceptionError(
            "the demo needs ROS 2: source it, or install this package's [ros] extra"
        )
    from depth_perception.config import AUTO, NONE
    from depth_perception.evaluation.report import headline, write_report
    from depth_perception.files import output_folder
    from depth_perception.inference.loader import check_models
    from depth_perception.recordings.reader import Bag
    from depth_perception.ros.demo import replay_privately

    settings = console.settings(
        config, overrides, {"model.name": model, "evaluation.lock_step": True}
    )
    if model is None and settings.model.name == AUTO:
        # The built-in network has seen only the simulator, and must not judge a real camera's view.
        settings = settings.updated({"model.name": NONE if bag else "compact"})
    if bag is None and not settings.evaluation.truth:
        settings = settings.updated({"evaluation.truth": "exact"})
    check_models(settings)
    with (
        output_folder(out, replaces="replay") as folder,
        TemporaryDirectory() as simulated,
        console.progress_bars() as add_bar,
    ):
        if bag is None:
            from depth_perception.simulation.drive import Drive
            from depth_perception.simulation.record import record

            console.console.print("Simulating a mine. The first run also compiles kernels.")
            bar, done = add_bar("Simulating"), count(1)
            record(
                Drive("mine", seed=3),
                _FRAMES,
                Path(simulated),
                on_frame=lambda: bar(next(done), _FRAMES),
            )
        with Bag(bag or Path(simulated), settings) as source:
            score = replay_privately(source, settings, add_bar("Replaying"))
        if bag is None:
            score = replace(score, summary=score.summary | {"input": "simulated mine"})
        write_report(folder, [score])
    typer.echo(f"{headline(score)}\nWrote {out / 'report.html'}")
