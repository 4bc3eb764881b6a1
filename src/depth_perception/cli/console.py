"""What the commands share: options, settings and progress bars."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

if TYPE_CHECKING:
    from depth_perception.config import Config

MODEL_HELP = "auto, a name from `models`, a model card's path, or none."
Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="auto")]
Segmenter = Annotated[
    str | None,
    typer.Option(help="A segmenter from `models`, a card's path, or none.", show_default="auto"),
]
Out = Annotated[Path, typer.Option(help="A new or empty folder.")]
ConfigFile = Annotated[
    str | None, typer.Option("--config", help="A YAML file of settings, or a preset: vehicle, uav.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One setting; repeats.")
]
AnchorEvery = Annotated[
    int | None, typer.Option(help="Give one LiDAR ring in N; score the rest.", show_default="4")
]
NoLidar = Annotated[bool, typer.Option("--no-lidar", help="Give no LiDAR; score on all of it.")]

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class ConsoleLog(logging.Handler):
    """Prints above the progress bars, and a warning that every input raises only once."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno < logging.WARNING:
            console.print(text)
        elif text not in self._warned:
            self._warned.add(text)
            console.print(f"warning: {text}")


def settings(file: str | None, overrides: list[str] | None, options: Mapping[str, Any]) -> "Config":
    """The file, then `--set`, then the command's own `options` that were given."""
    from depth_perception.config import Config, load_config
    from depth_perception.errors import PerceptionError

    values: dict[str, Any] = {}
    for override in overrides or ():
        name, equals, value = override.replace(":=", "=", 1).partition("=")
        if not equals:
            raise PerceptionError(f"--set takes NAME=VALUE, not '{override}'")
        values[name.strip()] = value.strip()
    values |= {name: value for name, value in options.items() if value is not None}
    return (load_config(file) if file else Config()).updated(values)


@contextmanager
def progress_bars() -> Iterator[Callable[[str], Callable[[int, int], None]]]:
    """Gives a function that adds a named bar, which is then told what is done and of how much."""
    name = TextColumn("{task.description}", markup=False)
    columns = (
        name,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    progress = Progress(*columns, console=console)

    def add(description: str) -> Callable[[int, int], None]:
        task = progress.add_task(description, total=None, visible=False)

        def update(done: int, total: int) -> None:
            progress.update(task, completed=done, total=total, visible=True)
            if done:  # Input that is refused leaves its one line and no bar.
                progress.start()

        return update

    try:
        yield add
    finally:
        if progress.live.is_started:
            progress.stop()
