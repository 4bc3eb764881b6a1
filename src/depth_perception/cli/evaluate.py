"""`evaluate` and `compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_perception.cli import console

if TYPE_CHECKING:
    from depth_perception.evaluation.score import Failure, Score
    from depth_perception.evaluation.thresholds import Threshold

_BREACHED = 3  # 1 is an error, and 2 a mistake in the options.
FailIf = Annotated[
    list[str] | None,
    typer.Option(metavar="LIMIT", help="Exit with 3 if, say, 'depth.abs_rel > 0.05'. Repeats."),
]
Classes = Annotated[
    str | None, typer.Option(help="semantickitti, rellis or a YAML file.", show_default="auto")
]
ClassFiles = Annotated[
    str | None, typer.Option(metavar="DIR", help="Class ids: .png by image, or .label by sweep.")
]


def evaluate(
    inputs: Annotated[
        list[Path], typer.Argument(help="Bags, folders of bags, data sets or labels.")
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier one to resume.")],
    model: Annotated[
        list[str] | None, typer.Option(help=f"{console.MODEL_HELP} Repeats.", show_default="auto")
    ] = None,
    segmenter: console.Segmenter = None,
    predictions: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="Saved depth or occupancy, scored as a model. Repeats."),
    ] = None,
    anchor_every: console.AnchorEvery = None,
    no_lidar: console.NoLidar = False,
    protocol: Annotated[
        str | None, typer.Option(help="ours, eigen, forest or forest_near.", show_default="ours")
    ] = None,
    alignment: Annotated[
        str | None, typer.Option(help="none, median or scale_shift.", show_default="the protocol's")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(help="A folder from `label`, or `exact` for a simulated bag.")
    ] = None,
    classes: Classes = None,
    class_files: ClassFiles = None,
    fail_if: FailIf = None,
    workers: Annotated[int, typer.Option(min=0, help="Local Dask workers; 0 runs in turn.")] = 0,
    scheduler: Annotated[str, typer.Option(metavar="ADDRESS", help="Of a Dask cluster.")] = "",
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Score depth and maps against truth that the pipeline is not given."""
    from depth_perception.evaluation import fleet
    from depth_perception.evaluation.sources import recordings_in
    from depth_perception.evaluation.thresholds import parse_thresholds

    only_saved = bool(predictions) and not model
    options = {
        "anchor_every": anchor_every,
        # With no pipeline to give them to, no rings need be kept out of the truth.
        "no_lidar": no_lidar or (only_saved and anchor_every is None) or None,
        "protocol": protocol and protocol.lower().replace("-", "_"),
        "alignment": alignment and alignment.lower().replace("-", "_"),
        "truth": truth,
        "classes": classes,
        "class_files": class_files,
    }
    given = {f"evaluation.{name}": value for name, value in options.items()}
    settings = console.settings(config, overrides, given | {"semantics.model": segmenter})
    limits = parse_thresholds(",".join([settings.evaluation.fail_if, *(fail_if or ())]))
    entries = [{"model.name": name} for name in model or ()]
    entries += [{"evaluation.predictions": folder} for folder in predictions or ()]
    paths = [found for path in inputs for found in recordings_in(path, settings)]
    jobs = [fleet.Job(path, settings.updated(entry)) for path in paths for entry in entries or [{}]]
    with console.progress_bars() as add_bar:
        scores, failures = fleet.evaluate(jobs, out, add_bar, workers=workers, scheduler=scheduler)
    _conclude(scores, failures, limits, out)


def compare(
    results: Annotated[list[Path], typer.Argument(help="Reports' folders, or their metrics.json.")],
    out: Annotated[Path, typer.Option(help="Its own earlier output is replaced.")] = Path(
        "out/compare"
    ),
    fail_if: FailIf = None,
) -> None:
    """Join saved results in one report."""
    from depth_perception.evaluation.report import read_results, write_report
    from depth_perception.evaluation.thresholds import parse_thresholds
    from depth_perception.files import output_folder

    limits = parse_thresholds(",".join(fail_if or ()))
    saved = [read_results(path) for path in dict.fromkeys(results)]
    scores = [score for some, _ in saved for score in some]
    with output_folder(out, replaces="compare") as folder:
        write_report(folder, scores, [failure for _, some in saved for failure in some])
    _conclude(scores, [], limits, out)


def _conclude(
    scores: Sequence["Score"],
    failures: Sequence["Failure"],
    limits: Sequence["Threshold"],
    out: Path,
) -> None:
    from depth_perception.errors import PerceptionError
    from depth_perception.evaluation.report import headline
    from depth_perception.evaluation.reporting.verdict import verdicts
    from depth_perception.evaluation.thresholds import breaches

    for score in scores:
        typer.echo("\n  ".join([headline(score), *score.summary.get("problems", ())]))
    for verdict in verdicts(scores):
        if verdict.rows[1:]:
            typer.echo(verdict.sentence())
    typer.echo(f"Wrote {out / 'report.html'}")
    breached = breaches(limits, scores)
    for line in breached:
        console.console.print(f"failed: {line}")
    if failures:
        raise PerceptionError(
            f"{len(failures)} of {len(failures) + len(scores)} could not be scored, the first "
            f"because {failures[0].error}"
        )
    if breached:
        raise typer.Exit(_BREACHED)
