"""`simulate`."""

from itertools import count
from typing import Annotated

import typer

from depth_perception.cli import console


def simulate(
    out: console.Out,
    scene: Annotated[str, typer.Option(help="mine or forest.")] = "mine",
    seed: int = 0,
    frames: Annotated[int, typer.Option(help="Ten a second.")] = 50,
    lidar: Annotated[str, typer.Option(help="spinning or livox.")] = "spinning",
    rings: Annotated[
        int | None, typer.Option(help="Of the spinning LiDAR; 64 unless given.")
    ] = None,
    width: int = 640,
    height: int = 400,
    weather: Annotated[str, typer.Option(help="clear, dust, rain, night or backlight.")] = "clear",
    odometry: Annotated[bool, typer.Option(help="Record the true pose on /tf.")] = True,
) -> None:
    """Write a simulated drive as a bag, with its exact truth."""
    from depth_perception.errors import PerceptionError
    from depth_perception.files import output_folder
    from depth_perception.simulation.drive import RINGS, Drive
    from depth_perception.simulation.record import record

    if lidar == "livox" and rings is not None:
        raise PerceptionError("a Livox has no rings; leave out --rings, or use --lidar spinning")
    with output_folder(out) as folder, console.progress_bars() as add_bar:
        drive = Drive(scene, seed, lidar, RINGS if rings is None else rings, width, height, weather)
        bar, done = add_bar(f"Simulating the {scene}"), count(1)
        record(drive, frames, folder, odometry=odometry, on_frame=lambda: bar(next(done), frames))
    typer.echo(f"Wrote {out}")
