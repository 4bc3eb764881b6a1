"""report.html, metrics.json and frames.csv, and reading results back from them."""

import csv
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from depth_perception import __version__
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.metrics.breakdown import distribution_distances
from depth_perception.evaluation.reporting import charts, pictures
from depth_perception.evaluation.reporting.verdict import contestants, verdicts
from depth_perception.evaluation.score import Failure, Score, look_up
from depth_perception.files import check_format
from depth_perception.recordings.array_files import reading

FORMAT = 1
_METRICS, _DETAILS = "metrics.json", "details.json"
_MOST_PICTURED, _MOST_DISTRIBUTIONS = 24, 12


def write_report(
    folder: Path | str, scores: Sequence[Score], failures: Sequence[Failure] = ()
) -> None:
    folder = Path(folder).expanduser()
    judged, spreads = verdicts(scores), _distributions(scores)
    distances = [
        {"inputs": [a, b], **distribution_distances(spreads[a]["counts"], spreads[b]["counts"])}
        for n, a in enumerate(spreads)
        for b in list(spreads)[n + 1 :]
    ]
    metrics = {
        "format": FORMAT,
        "results": [score.summary for score in scores],
        "failures": [asdict(failure) for failure in failures],
        "verdicts": [verdict.summary() for verdict in judged],
        "distribution_distances": distances,
        "version": __version__,
    }
    (folder / _METRICS).write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    details = [{"frames": score.frames, "figures": score.figures} for score in scores]
    (folder / _DETAILS).write_text(json.dumps(details))
    _write_frames(folder / "frames.csv", scores)

    loader = PackageLoader("depth_perception.evaluation", "reporting")
    pages = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.globals |= {"look_up": look_up, "charts": charts}
    pages.filters["css"] = lambda colour: "#{:02x}{:02x}{:02x}".format(*colour)
    worst = sorted(
        range(len(scores)), key=lambda n: look_up(scores[n].summary, "depth.usable") or 0
    )
    page = pages.get_template("report.html").render(
        results=list(zip(contestants(scores), scores, strict=True)),
        pictured=set(worst[:_MOST_PICTURED]),
        failures=failures,
        verdicts=judged,
        distributions=[pictures.distribution_panel(name, **spreads[name]) for name in spreads],
        distances=distances,
        scales={name: colours[::17].tolist() for name, colours in pictures.SCALES.items()},
        version=__version__,
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def read_results(path: Path | str) -> tuple[list[Score], list[Failure]]:
    """From a report's folder or its metrics.json. Alone, that file has no pictures or frames."""
    path = Path(path).expanduser()
    file = path / _METRICS if path.is_dir() else path
    if not file.is_file():
        raise PerceptionError(f"{file} does not exist; give the folder that `evaluate` wrote")
    with reading(file):
        metrics = json.loads(file.read_bytes())
        check_format(file, metrics["format"], FORMAT)
        summaries, beside = metrics["results"], file.with_name(_DETAILS)
        details: list[Any] = [{}] * len(summaries)
        if file.name == _METRICS and beside.exists():
            details = json.loads(beside.read_bytes())
        scores = [Score(summary, **more) for summary, more in zip(summaries, details, strict=True)]
        verdicts(scores)  # It reads what every result must have.
        return scores, [Failure(**failure) for failure in metrics.get("failures", ())]


def headline(score: Score) -> str:
    result = score.summary
    forms = {
        "depth.abs_rel": "AbsRel {:.3f}",
        "network.abs_rel": "network alone {:.3f}",
        "depth.coverage": "coverage {:.1%}",
        "elevation.rmse_m": "elevation RMSE {:.3f} m",
        "occupancy.iou": "IoU {:.3f}",
        "occupancy.miou": "voxel mIoU {:.3f}",
        "labels.miou": "label mIoU {:.3f}",
    }
    values = {name: look_up(result, name) for name in forms}
    figures = ", ".join(forms[name].format(v) for name, v in values.items() if v is not None)
    frames = f"{result['frames']} of {result['images']} frames"
    return f"{result['input']}, {result['model']}: {figures}, {frames}"


def _distributions(scores: Sequence[Score]) -> dict[str, Any]:
    """By input."""
    spreads: dict[str, Any] = {}
    for summary in (score.summary for score in scores):
        if any(map(any, look_up(summary, "distribution.counts") or ())):
            spreads.setdefault(summary["input"], summary["distribution"])
    return dict(list(spreads.items())[:_MOST_DISTRIBUTIONS])


def _write_frames(path: Path, scores: Sequence[Score]) -> None:
    columns = sorted({name for score in scores for name in score.frames} - {"frame"})
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(["input", "model", "frame", *columns])
        for model, score in zip(contestants(scores), scores, strict=True):
            for row, frame in enumerate(score.frames.get("frame", ())):
                values = (
                    score.frames[name][row] if name in score.frames else None for name in columns
                )
                table.writerow([*map(_as_text, (score.summary["input"], model, frame)), *values])


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
