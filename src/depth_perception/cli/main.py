"""The entry point."""

import logging
import signal
import sys

import typer

from depth_perception.cli import demo, doctor, evaluate, label, models, run, simulate, train
from depth_perception.cli.console import ConsoleLog
from depth_perception.errors import PerceptionError
from depth_perception.interrupts import interruptible
from depth_perception.tuning import tune_process

app = typer.Typer(
    help="Metric depth, road elevation and occupancy from camera, LiDAR and IMU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    run.run,
    evaluate.evaluate,
    evaluate.compare,
    label.label,
    simulate.simulate,
    models.models,
    models.build,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(train.app, name="train")


def main() -> None:
    tune_process()
    log = logging.getLogger("depth_perception")
    log.handlers, log.propagate = [ConsoleLog()], False
    log.setLevel(logging.INFO)
    try:
        with interruptible():
            app(prog_name="depth-perception")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (PerceptionError, OSError) as error:
        sys.exit(f"error: {error}")
