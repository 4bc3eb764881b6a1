"""`doctor`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_perception.cli import console
from depth_perception.errors import PerceptionError

if TYPE_CHECKING:
    from depth_perception.config import Config
    from depth_perception.doctor.checkup import Checkup
    from depth_perception.doctor.findings import Section

_FAULTS = 3  # 1 is an error, and 2 a mistake in the options.


def doctor(
    bag: Annotated[
        Path | None, typer.Argument(help="Without one, it listens to the live graph.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help="For the overlays. Its own earlier output is replaced.")
    ] = Path("out/doctor"),
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Check the installation and a bag or a live rig, and say what to fix. Faults exit with 3."""
    from depth_perception.doctor.findings import Level
    from depth_perception.doctor.installation import check_installation

    settings = console.settings(config, overrides, {})
    plain = console.settings(config, [], {}).flat()
    changed = {name: str(value) for name, value in settings.flat().items() if value != plain[name]}
    sections = [check_installation(settings)]
    _show(sections[0])
    checkup = _of_bag(bag, settings, config, changed) if bag else _live(settings, config, changed)
    for section in checkup.sections:
        _show(section)
    if checkup.pictures:
        _save(checkup, out)
    levels = [found.level for section in sections + checkup.sections for found in section.findings]
    typer.echo(f"Faults: {levels.count(Level.FAULT)}. Notes: {levels.count(Level.NOTE)}.")
    if Level.FAULT in levels:
        raise typer.Exit(_FAULTS)


def _of_bag(bag: Path, settings: "Config", file: str | None, changed: dict[str, str]) -> "Checkup":
    from depth_perception.doctor.checkup import check_rig
    from depth_perception.doctor.recorded import recorded_source

    with recorded_source(bag, settings) as source:
        return check_rig(source, settings, file, changed)


def _live(settings: "Config", file: str | None, changed: dict[str, str]) -> "Checkup":
    from depth_perception.doctor.checkup import Checkup, check_rig
    from depth_perception.doctor.findings import Section
    from depth_perception.sensors.topics import named_topics

    section = Section("Live graph")
    if find_spec("rclpy"):
        from depth_perception.doctor.live import live_source

        with live_source() as source:
            if source.topics or named_topics(settings.topics):
                return check_rig(source, settings, file, changed)
    section.note(
        "nothing is heard", "start the sensors' drivers in this ROS_DOMAIN_ID, or give a bag"
    )
    return Checkup([section], {})


def _show(section: "Section") -> None:
    typer.echo("\n".join(section.lines()) + "\n")


def _save(checkup: "Checkup", out: Path) -> None:
    from depth_perception.files import output_folder
    from depth_perception.recordings.array_files import write_image

    try:
        with output_folder(out, replaces="doctor") as folder:
            for name, rgb in checkup.pictures.items():
                write_image(folder / f"{name}.png", rgb[..., ::-1])
    except PerceptionError as error:  # The verdict stands without its pictures.
        console.console.print(f"warning: no overlay was written: {error}")
    else:
        typer.echo("Wrote " + ", ".join(str(out / f"{name}.png") for name in checkup.pictures))
