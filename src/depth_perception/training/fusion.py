"""`train fusion`: weights from generated scenes, or adapted to a rig from its own LiDAR."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from depth_perception.config import Config
from depth_perception.depth.fusion_weights import (
    SHIPPED,
    find_weights,
    save_weights,
    torch_network,
)
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.evaluation.fleet import Job
from depth_perception.evaluation.truth import LidarTruth
from depth_perception.files import output_folder
from depth_perception.inference.loader import load_network
from depth_perception.inference.prior import Network
from depth_perception.recordings.reader import Bag
from depth_perception.training.checkpoint import AddBar, Checkpoint
from depth_perception.training.examples import Examples, generated
from depth_perception.training.optimiser import Optimiser, abs_rel
from depth_perception.training.recipe import Recipe
from depth_perception.training.recorded import lidar_frames, recorded
from depth_perception.training.simulated import simulated

_log = logging.getLogger(__name__)
_COMMAND = "train fusion"
_LEAST_FRAMES = 8
_HELD_BACK = 0.12


@dataclass(frozen=True)
class Trained:
    path: Path
    held_back_abs_rel: tuple[float, float] | None  # Before and after adapting


def train(
    recipe: Recipe, config: Config, out: Path, add_bar: AddBar, monocular: Network | None = None
) -> Trained:
    """Write `fusion.onnx` to `out`, going on from a checkpoint that the same command left there.

    `monocular` stands in for the network that `config` names.
    """
    bags = [str(bag.expanduser().resolve()) for bag in recipe.bags]
    job: list[object] = [vars(recipe) | {"bags": bags}, bags and config.flat()]
    job += [Job(Path(bag), config).key(out.expanduser().resolve()) for bag in bags]
    checkpoint = Checkpoint(out, _COMMAND, SHIPPED.name, job)
    torch.manual_seed(recipe.seed)
    network = torch_network(find_weights(config.depth.fusion) if recipe.bags else None)
    optimiser = Optimiser(network, recipe.steps, recipe.rate, recipe.seed)
    parts, held_back = _from_bags(recipe, config, add_bar, monocular) if recipe.bags else ([], None)
    before = abs_rel(network, held_back) if held_back else np.nan
    on_progress = add_bar("generating scenes")
    sources = [generated(recipe.seed, index) for index in range(recipe.scenes)]
    sources += [simulated(recipe.seed, index) for index in range(recipe.drives)]
    for done, source in enumerate(sources, 1):
        parts += source
        on_progress(done, len(sources))
    examples = _joined(parts)
    del parts
    threads = torch.get_num_threads()
    # More threads are no faster on matrices this small, and would make the result depend on them.
    torch.set_num_threads(1)
    try:
        advance = partial(optimiser.advance, examples)
        checkpoint.descend(optimiser, advance, recipe.steps, add_bar("training"))
    finally:
        torch.set_num_threads(threads)

    scores = (before, abs_rel(network, held_back)) if held_back else None
    if scores and not scores[1] < scores[0]:
        raise PerceptionError(
            f"adapting did not help: AbsRel on held-back frames went from {scores[0]:.4f} to "
            f"{scores[1]:.4f}; keep the weights in use, or record a longer, more varied drive"
        )
    with output_folder(out, replaces=_COMMAND) as folder:
        save_weights(network, folder / SHIPPED.name)
    return Trained(checkpoint.out / SHIPPED.name, scores)


def _from_bags(
    recipe: Recipe, config: Config, add_bar: AddBar, network: Network | None
) -> tuple[list[Examples], Examples]:
    """Examples to learn from, and others from the end of each bag to judge the result by."""
    for path in recipe.bags:  # A mistake in the last should not show only after minutes.
        with Bag(path, config) as bag:
            if not {"image", "lidar"} <= bag.inputs.keys():
                raise PerceptionError(f"adapting needs a camera and a LiDAR, and {path} lacks one")
    if network is None:
        network, notice = load_network(config.model, has_lidar=True)
        if notice:
            _log.warning("%s", notice)
    random = np.random.default_rng(recipe.seed)
    learn: list[Examples] = []
    judge: list[Examples] = []
    for path in recipe.bags:
        frames, on_progress, truth = [], add_bar(f"reading {path.name}"), LidarTruth(config)
        with Bag(path, config) as bag:
            for frame in lidar_frames(bag, truth, recipe.frames):
                try:
                    parts = list(recorded(random, frame, network, config))
                except BadMessageError as error:
                    truth.problems.add("image dropped", error)
                    continue
                if parts:
                    frames.append(_joined(parts))
                    on_progress(len(frames), min(recipe.frames, bag.count("image")))
        if len(frames) < _LEAST_FRAMES:
            causes = "".join(f"; {cause}" for cause in truth.problems.summary())
            raise PerceptionError(
                f"adapting needs {_LEAST_FRAMES} images with LiDAR returns in view, "
                f"and {path} has {len(frames)}{causes}"
            )
        on_progress(len(frames), len(frames))
        split = len(frames) - max(round(_HELD_BACK * len(frames)), 2)
        learn += frames[:split]
        judge += frames[split:]
    return learn, _joined(judge)


def _joined(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
