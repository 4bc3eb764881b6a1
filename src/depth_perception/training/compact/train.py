"""`train depth`: the compact network from the simulator, or fitted to a site's recordings."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from depth_perception.config import NONE, Config
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.fleet import Job
from depth_perception.evaluation.truth import MAX_TRUTH_M
from depth_perception.files import output_folder
from depth_perception.inference.loader import load_network
from depth_perception.networks.compact import Compact
from depth_perception.training.checkpoint import AddBar, Checkpoint
from depth_perception.training.compact.learner import Learner, predict
from depth_perception.training.compact.model import MODEL_FILE, read_network, refitted, write_model
from depth_perception.training.compact.site import site_material
from depth_perception.training.compact.views import Material, View, load_material, save_material
from depth_perception.training.compact.worlds import simulated_material
from depth_perception.training.recipe import DepthRecipe

_log = logging.getLogger(__name__)
_COMMAND = "train depth"
# Under this name it is no part of the output, and stays while checkpoints replace each other.
_VIEWS = ".depth_perception.views"
_REPORTS, _REPORT_VIEWS = 5, 40


@dataclass(frozen=True)
class Trained:
    card: Path
    abs_rel_before: float | None  # On the held-out views; None if it started from nothing
    abs_rel: float
    classes: tuple[str, ...]


def train(recipe: DepthRecipe, config: Config, out: Path, add_bar: AddBar) -> Trained:
    """Write a model to `out`, going on from a checkpoint that the same command left there."""
    sources = [path.expanduser().resolve() for path in recipe.sources]
    job: list[object] = [vars(recipe) | {"sources": sources}, sources and config.flat()]
    models = [config.updated({"model.name": name}) for name in (recipe.teacher, recipe.start)]
    job += [Job(path, each).key(out.expanduser().resolve()) for path in sources for each in models]
    checkpoint = Checkpoint(out, _COMMAND, MODEL_FILE, job)
    out = checkpoint.out
    start = None if recipe.start == NONE else read_network(recipe.start)
    if checkpoint.saved and (out / _VIEWS).is_dir():
        material = load_material(out / _VIEWS)
    else:
        material = _material(recipe, config, add_bar)
        with output_folder(out / _VIEWS, replaces=_COMMAND) as folder:
            save_material(material, folder)
    before = abs_rel(start, material.held_out) if start else None

    torch.manual_seed(recipe.seed)
    network = _network(start, recipe, material.classes)
    learner = Learner(network, material.learn, recipe.steps, recipe.rate, recipe.seed)
    counts = len(material.learn), len(material.held_out)
    _log.info("learning from %d images and holding out %d, on the %s", *counts, learner.device)
    on_progress, sample = add_bar("training"), material.held_out[:: counts[1] // _REPORT_VIEWS + 1]

    def report(done: int, steps: int) -> None:
        on_progress(done, steps)
        if done < steps and done % max(steps // _REPORTS, 100) == 0:
            _log.info("step %d: AbsRel %.3f on held-out images", done, abs_rel(network, sample))

    checkpoint.descend(learner, learner.advance, recipe.steps, report)
    after = abs_rel(network, material.held_out)
    if not after < (before or np.inf):
        raise PerceptionError(
            f"training did not help: AbsRel on held-out images went from {before or np.nan:.3f} "
            f"to {after:.3f}; try more --steps or longer recordings, with a new --out"
        )
    with output_folder(out, replaces=_COMMAND) as folder:
        card = write_model(network, material.classes, material.shape, out.name, folder)
    shutil.rmtree(out / _VIEWS)
    return Trained(out / card.name, before, after, material.classes)


def abs_rel(network: Compact, views: list[View]) -> float:
    """The mean over images, with no alignment."""
    errors = []
    for view in views:
        if (scored := view.depth_m <= MAX_TRUTH_M).any():
            ratio = predict(network, view)[0][scored] / view.depth_m[scored]
            errors.append(np.abs(ratio - 1).mean())
    return float(np.mean(errors))


def _material(recipe: DepthRecipe, config: Config, add_bar: AddBar) -> Material:
    if not recipe.sources:
        return simulated_material(recipe.seed, recipe.worlds, add_bar("simulating worlds"))
    model = config.updated({"model.name": recipe.teacher}).model
    teacher, notice = load_network(model, has_lidar=True)
    if notice:
        _log.warning("%s", notice)
    return site_material(recipe.sources, config, recipe.frames, teacher, add_bar)


def _network(start: Compact | None, recipe: DepthRecipe, classes: tuple[str, ...]) -> Compact:
    inputs = recipe.inputs or (start.inputs if start else "rgb")
    if start:
        return refitted(start, inputs, len(classes) or start.classes)
    if not classes and inputs != "rgb":
        raise PerceptionError(
            f"--inputs {inputs} needs a segmenter: give inputs with labels, or --start compact"
        )
    return Compact(inputs, len(classes) or 1)
