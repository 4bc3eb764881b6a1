"""`run`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from depth_perception.cli import console


class MapForm(str, Enum):
    CLOUD = "cloud"
    MESH = "mesh"


def run(
    bag: Annotated[Path, typer.Argument(help="A ROS 2 bag's folder or file, or a ROS 1 bag.")],
    out: console.Out,
    model: console.Model = None,
    segmenter: console.Segmenter = None,
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
    save_map: Annotated[
        MapForm | None, typer.Option(help="Also write the whole drive as map.ply.")
    ] = None,
) -> None:
    """Process every frame of a bag, and write the nodes' topics as a new bag."""
    from depth_perception.files import output_folder
    from depth_perception.recordings import offline
    from depth_perception.recordings.drive_map import DriveMap
    from depth_perception.recordings.reader import Bag

    settings = console.settings(
        config, overrides, {"model.name": model, "semantics.model": segmenter}
    )
    drive_map = DriveMap(mesh=save_map is MapForm.MESH) if save_map else None
    with (
        Bag(bag, settings) as source,
        output_folder(out) as folder,
        console.progress_bars() as add_bar,
    ):
        lines = offline.run(source, settings, folder, add_bar(source.path.name), drive_map)
    for line in lines:
        typer.echo(line)
    typer.echo(f"Wrote {out}")
