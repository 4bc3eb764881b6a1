"""Scoring one input through the pipeline itself, with no ROS running."""

import resource
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from depth_perception.config import Config
from depth_perception.evaluation.score import Score
from depth_perception.evaluation.scorer import Scorer, as_given
from depth_perception.evaluation.sources import open_source, played
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.offline import OnProgress
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.topics import Sample

_STEPS = {
    "sense": "sensing_s",
    "segment": "segmenter_s",
    "map_ground": "elevation_s",
    "map_space": "occupancy_s",
}


def score_bag(
    path: Path | str, config: Config, on_progress: OnProgress = lambda done, total: None
) -> Score:
    """`path` is a bag, a data set's folder, or a folder of labels."""
    with open_source(Path(path), config) as (source, config):
        scorer, pipeline, peak_mb = Scorer(source, config), None, 0.0
        if not config.evaluation.predictions:
            pipeline = Pipeline(as_given(source.pinned(config)))
            pipeline.load_model(
                has_lidar="lidar" in source.inputs and not config.evaluation.no_lidar
            )
            for step, name in _STEPS.items():
                setattr(pipeline, step, _timed(getattr(pipeline, step), name, scorer.timing))
        problems = pipeline.problems if pipeline else Problems()
        for record in played(source, problems):
            given = scorer.withhold(record)
            if pipeline:
                for sample in given if record else [None]:
                    _process(pipeline, sample, scorer)
            if not record:
                scorer.end()
            if not record or record.input.role == "image":
                peak_mb = max(peak_mb, _resident_mb())
                on_progress(scorer.images, source.count("image"))
    score = scorer.score(problems.summary(), peak_mb)
    return replace(score, summary=score.summary | {"input": str(path)})


def _process(pipeline: Pipeline, sample: Sample | None, scorer: Scorer) -> None:
    results = pipeline.process(sample)
    advance = _timed(lambda: next(results, None), "frame_s", scorer.timing)
    while (result := advance()) is not None:
        scorer.add(result)


def _timed(step: Callable[..., Any], name: str, timing: dict[str, float]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        started_s = perf_counter()
        result = step(*arguments)
        timing[name] += perf_counter() - started_s
        return result

    return run


def _resident_mb() -> float:
    """Now, where the process's own peak would be that of every job that it has run."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
