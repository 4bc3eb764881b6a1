"""Engine files: built once for a model, a shape and a device, checked, and then only loaded."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import NDArray

from depth_perception.config import AUTO, ModelConfig
from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import Compiler, Lane
from depth_perception.inference.cache import Entry, digest
from depth_perception.inference.calibration import calibration_files, try_int8
from depth_perception.inference.card import Card
from depth_perception.inference.child import in_child, one_line
from depth_perception.inference.export import exported
from depth_perception.inference.framing import Framing
from depth_perception.inference.verify import CHECK_IMAGE, Verdict, first_sound, read_image

if TYPE_CHECKING:
    import onnx

_log = logging.getLogger(__name__)
_ENGINE = "engine"
_VERDICT = "verdict.json"
# Raise it when the same ONNX file and card would give a different engine.
_VERSION = 1
_ROOM_BYTES = 10e9


def _compiler(backend: str) -> Compiler:
    return cast(Compiler, import_module(f"depth_perception.inference.backends.{backend}"))


def load_engine(card: Card, framing: Framing, config: ModelConfig) -> tuple[list[Lane], Verdict]:
    quantises = config.backend == "openvino" and config.precision == AUTO
    frames = calibration_files(config.calibration) if quantises else []
    onnx_file, weights = exported(card)
    key: dict[str, Any] = {
        "weights": weights,
        "card": card.model_dump(include={"output", "output_name", "normalisation", "sky"}),
        "shape": asdict(framing),
    }
    if card.labels:
        key["labels"] = [card.labels.output_name, len(card.labels.classes)]
    graph = partial(_framed_graph, onnx_file, card, framing)
    sample = partial(read_image, CHECK_IMAGE, framing.image)
    return load_graph(card.name, key, graph, sample, config, frames)


def load_graph(
    name: str,
    key: dict[str, Any],
    graph: Callable[[], "onnx.ModelProto"],
    sample: Callable[[], NDArray[Any]],
    config: ModelConfig,
    frames: Sequence[Path] = (),
) -> tuple[list[Lane], Verdict]:
    """An engine for any graph from IMAGE to INVERSE_DEPTH or LABELS, checked on the `sample` input.

    `key` holds all that `graph` depends on. Both functions are called in a child process.
    """
    compiler = _compiler(config.backend)
    runtime = compiler.identity()
    precisions = compiler.precisions() if config.precision == AUTO else [config.precision]
    key = key | {
        "precisions": precisions,
        "calibration": digest(*frames),
        "runtime": runtime,
        "version": _VERSION,
    }
    entry = Entry("engines", f"{name}-{config.backend}", key, _ROOM_BYTES)
    _log.debug("engine %s, for %s", entry.folder, runtime)
    doing = f"building an engine for {name} with {config.backend}"
    job = (name, graph, sample, config.backend, precisions, list(frames))
    entry.get(lambda folder: in_child(doing, _build, folder, *job))
    verdict = Verdict(**json.loads((entry.folder / _VERDICT).read_bytes()))
    return compiler.load(entry.folder / _ENGINE, verdict.precision), verdict


def failure(backend: str, name: str, error: Exception) -> PerceptionError:
    way_out = "" if backend == "openvino" else "; model.backend=openvino runs it on the CPU"
    return PerceptionError(f"{backend} cannot run {name}: {one_line(error)}{way_out}")


def _framed_graph(onnx_file: Path, card: Card, framing: Framing) -> "onnx.ModelProto":
    from depth_perception.inference.graph import framed_graph

    return framed_graph(onnx_file, card, framing)


def _build(
    folder: Path,
    name: str,
    graph: Callable[[], "onnx.ModelProto"],
    sample: Callable[[], NDArray[Any]],
    backend: str,
    precisions: list[str],
    frames: list[Path],
) -> None:
    from depth_perception.inference.backends.openvino import reference

    compiler, engine, image = _compiler(backend), folder / _ENGINE, sample()
    # From the CPU, because a GPU runtime that is wrong can be wrong in FP32 too.
    expected = reference(graph())(image)

    def make(precision: str) -> list[Lane]:
        compiler.build(graph(), precision, engine)
        return compiler.load(engine, precision)

    verdict = first_sound(name, precisions, make, image, expected)[1]
    if frames:
        verdict = try_int8(graph, frames, image.shape[:2], engine, verdict)
    (folder / _VERDICT).write_text(json.dumps(asdict(verdict)))
