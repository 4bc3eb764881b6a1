"""Many inputs and models: in turn or as Dask tasks, each kept as soon as it is done."""

import json
import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from depth_perception import __version__
from depth_perception.config import AUTO, NONE, Config
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.offline import score_bag
from depth_perception.evaluation.references import EXACT
from depth_perception.evaluation.report import write_report
from depth_perception.evaluation.score import Failure, Score
from depth_perception.evaluation.sources import read_for
from depth_perception.files import check_output, output_folder, scratch_folder
from depth_perception.inference.card import CATALOGUE, find_card
from depth_perception.inference.export import local_weights
from depth_perception.inference.loader import check_models
from depth_perception.recordings.array_files import DEPTH_SUFFIXES
from depth_perception.recordings.frame_files import FrameFiles
from depth_perception.recordings.offline import OnProgress
from depth_perception.recordings.storage.folder import bag_files
from depth_perception.semantics.class_file import BUILT_IN
from depth_perception.semantics.class_set import ClassSet

_log = logging.getLogger(__name__)
_FINISHED = ".depth_perception.finished"  # `output_folder` leaves such names alone.
_CARDS = ("model.name", "semantics.model")
# The settings that may name a file, and the words that never do, whatever lies around.
_PATHS: dict[str, Collection[str]] = {
    **dict.fromkeys(_CARDS, (AUTO, NONE, *CATALOGUE)),
    **dict.fromkeys(("model.calibration", "camera.calibration", "depth.fusion"), ()),
    **dict.fromkeys(("evaluation.class_files", "evaluation.predictions"), ()),
    "evaluation.truth": (EXACT,),
    "evaluation.classes": (AUTO, *BUILT_IN),
}
_CONNECT_S = 20
_PROFILER = "distributed.worker.profile.enabled"
_TRIM_THRESHOLD = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


@dataclass(frozen=True)
class Job:
    input: Path
    config: Config

    @property
    def model(self) -> str:
        saved = self.config.evaluation.predictions
        return f"saved: {saved}" if saved else self.config.model.name

    def files(self) -> dict[str, Path]:
        """The settings that name a file or a folder, and its full path."""
        values = self.config.flat()
        named = {
            name: Path(values[name]).expanduser()
            for name, words in _PATHS.items()
            if values[name] and values[name] not in words
        }
        return {name: path.absolute() for name, path in named.items() if path.exists()}

    def key(self, out: Path) -> str:
        """It changes with anything that the score depends on."""
        paths = read_for(self.input, self.config)
        paths += [path for name, path in self.files().items() if name not in _CARDS]
        settings = self.config.updated({"evaluation.fail_if": ""}).flat()
        digest = sha256(json.dumps([__version__, str(self.input), settings]).encode())
        for name in _CARDS:
            with suppress(PerceptionError):  # No network, or one that only a worker has.
                card = find_card(settings[name])
                digest.update(card.model_dump_json().encode())
                paths += local_weights(card)
        for path in (found for top in paths for found in _files_below(top, out)):
            with suppress(OSError):
                digest.update(
                    repr((str(path), path.stat().st_size, path.stat().st_mtime_ns)).encode()
                )
        return digest.hexdigest()[:20]


def evaluate(
    jobs: Sequence[Job],
    out: Path,
    progress: Callable[[str], OnProgress],
    *,
    workers: int = 0,
    scheduler: str = "",
) -> tuple[list[Score], list[Failure]]:
    """Write the report of all `jobs` to `out`, taking over those that have finished there."""
    out = check_output(out, replaces="evaluate")
    for job in jobs:  # A mistake in the last job should not show only after hours.
        ClassSet(job.config.evaluation.classes)
        if not scheduler and not job.config.evaluation.predictions:
            check_models(job.config)
    _check_numbered(jobs)
    keyed = {job.key(out): job for job in jobs}
    outcomes: dict[str, Score | Failure] = {
        key: score for key in keyed if (score := _finished(out / _FINISHED / f"{key}.json"))
    }
    if outcomes:
        _log.info("%d of %d results were finished before", len(outcomes), len(keyed))
    # What is missing fails at once, and so is said first.
    waiting = sorted(keyed.keys() - outcomes.keys(), key=list(keyed).index)
    todo = {key: keyed[key] for key in sorted(waiting, key=lambda k: keyed[k].input.exists())}
    if todo and (workers or scheduler):
        running = _on_cluster(todo, workers, scheduler, progress("Scoring"))
    else:
        running = (
            (key, _run(job, progress(f"{job.input.name}, {job.model}")))
            for key, job in todo.items()
        )
    for key, outcome in running:
        outcomes[key] = outcome
        if isinstance(outcome, Score):
            _keep(outcome, out / _FINISHED / f"{key}.json")
        elif len(keyed) > 1:
            _log.warning("%s, %s: %s", outcome.input, outcome.model, outcome.error)
    scores = [outcome for key in keyed if isinstance(outcome := outcomes[key], Score)]
    failures = [outcome for key in keyed if isinstance(outcome := outcomes[key], Failure)]
    if not scores:
        raise PerceptionError(failures[0].error)
    with output_folder(out, replaces="evaluate") as folder:
        write_report(folder, scores, failures)
    return scores, failures


def _check_numbered(jobs: Sequence[Job]) -> None:
    """Every bag has a frame 0."""
    inputs = {job.input.expanduser().resolve() for job in jobs}
    if sum(path.is_file() or (path.is_dir() and bool(bag_files(path))) for path in inputs) < 2:
        return
    names = ("evaluation.predictions", "evaluation.class_files")
    for folder in {path for job in jobs for name, path in job.files().items() if name in names}:
        if FrameFiles(folder, (*DEPTH_SUFFIXES, ".pkl", ".label")).find(["0", "1"]):
            raise PerceptionError(
                f"the files in {folder} are numbered, so they fit one bag only; name them by "
                "stamp, or evaluate each bag alone and `compare` the results"
            )


def _run(job: Job, on_progress: OnProgress) -> Score | Failure:
    try:
        return score_bag(job.input, job.config, on_progress)
    except Exception as error:  # Whatever one input does, the others must finish.
        return _failure(job, error)


def _failure(job: Job, error: BaseException) -> Failure:
    kind = "" if isinstance(error, PerceptionError | OSError) else f"{type(error).__name__}: "
    return Failure(str(job.input), job.model, kind + " ".join(str(error).split()))


def _on_cluster(
    jobs: dict[str, Job], workers: int, scheduler: str, on_progress: OnProgress
) -> Iterator[tuple[str, Score | Failure]]:
    if not find_spec("distributed"):
        raise PerceptionError("workers need Dask: install this package's [cluster] extra")
    import dask.config
    from distributed import Client, LocalCluster, as_completed

    with ExitStack() as stack:
        # By default Dask has malloc return every image and grid to the kernel, at half the speed.
        stack.enter_context(dask.config.set({_TRIM_THRESHOLD: None, _PROFILER: False}))
        cluster: Any = scheduler or stack.enter_context(
            LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=min(workers, len(jobs)),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.ERROR,
            )
        )
        try:
            client = stack.enter_context(Client(cluster, timeout=_CONNECT_S))  # type: ignore[no-untyped-call]
        except (OSError, ValueError):
            raise PerceptionError(f"no Dask scheduler answers at {scheduler}") from None
        keys = {
            client.submit(_run, _portable(job), lambda done, total: None, pure=False): key
            for key, job in jobs.items()
        }
        for done, future in enumerate(as_completed(keys), start=1):  # type: ignore[no-untyped-call]
            job, error = jobs[keys[future]], future.exception()
            outcome = _failure(job, error) if error else future.result()
            future.release()
            on_progress(done, len(jobs))
            yield keys[future], _as_typed(outcome, job)


def _portable(job: Job) -> Job:
    """A worker has a working directory of its own."""
    paths = {name: str(path) for name, path in job.files().items()}
    return Job(job.input.expanduser().absolute(), job.config.updated(paths))


def _as_typed(outcome: Score | Failure, job: Job) -> Score | Failure:
    if isinstance(outcome, Failure):
        return replace(outcome, input=str(job.input), model=job.model)
    model = {"model": job.model} if job.config.evaluation.predictions else {}
    return replace(outcome, summary=outcome.summary | {"input": str(job.input), **model})


def _finished(path: Path) -> Score | None:
    try:
        score = Score(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return None if score.summary["notice"] else score  # The model that was missing may be here now.


def _keep(score: Score, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent, purpose=path.parent.parent) as scratch:
        (scratch / path.name).write_text(json.dumps(asdict(score)))
        (scratch / path.name).replace(path)


def _files_below(top: Path, out: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    seen = set()
    for folder, folders, names in os.walk(top, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith(".") and Path(folder, n) != out)
        yield from (Path(folder, name) for name in sorted(names))
