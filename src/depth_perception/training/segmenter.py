"""`train segmenter`: from a folder of labelled images to a model card."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from depth_perception.arrays import Bytes
from depth_perception.config import ModelConfig
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.metrics.labels import Pairs, count_pairs, iou_by_class
from depth_perception.files import output_folder
from depth_perception.inference import hub
from depth_perception.inference.card import Card, Labels, Size, Source, write_card
from depth_perception.inference.framing import FILL_RGB, Framing, gain_and_offset, resized
from depth_perception.inference.loader import named_network
from depth_perception.networks.export import export_onnx
from depth_perception.networks.half import bfloat16_if_native
from depth_perception.networks.segmenter import CELLS, PATCH, Backbone, Head, Segmenter, guide
from depth_perception.recordings.offline import OnProgress
from depth_perception.semantics.class_file import lineage, parents
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.semantics.labels import resized_labels
from depth_perception.training.checkpoint import AddBar
from depth_perception.training.segmenter_data import LabelledImages
from depth_perception.training.segmenter_folder import Pair
from depth_perception.training.segmenter_head import Encoded, HeadFit

_DINOV2 = Source(hub="facebook/dinov2-small")
_FILE = "segmenter.onnx"
_POOL = 400  # Views in memory at once, of about 4 MB each
_FEWEST_VIEWS, _MOST_VIEWS = 2, 8  # Of one image


@dataclass(frozen=True)
class Recipe:
    steps: int = 2000  # For each pool of views
    views: int = 270  # Of all the images together, if there are few
    seed: int = 0
    size: Size = Size(rule="aspect", width=46 * PATCH, height=35 * PATCH, multiple=PATCH)  # noqa: RUF009
    backbone: Path | None = None  # A folder of DINOv2's files; by default from the Hub


@dataclass(frozen=True)
class Trained:
    card: Path
    iou: dict[str, float]  # On the held-out images, through the card; empty if there are none


def train(images: LabelledImages, recipe: Recipe, out: Path, add_bar: AddBar) -> Trained:
    card = _card(images, recipe, out.expanduser().resolve().name)
    with output_folder(out) as folder:
        torch.manual_seed(recipe.seed)
        backbone = _backbone(recipe.backbone)
        head = Head(len(images.names), backbone.model.config.hidden_size)
        _fit(backbone, head, images, card, recipe, add_bar)
        network = Segmenter(backbone, head).cpu().eval()
        if not all(weights.isfinite().all() for weights in head.state_dict().values()):
            raise PerceptionError("the training diverged; try another --seed")
        shape = recipe.size.height, recipe.size.width
        export_onnx(network, folder / _FILE, shape, free_sides=True, outputs=("logits",))
        path = write_card(card, folder)
        iou = score(path, images, add_bar("Scoring"))
    return Trained(out / path.name, iou)


def score(card: Path, images: LabelledImages, on_progress: OnProgress) -> dict[str, float]:
    """IoU on the held-out images at the size of their labels, with the network run as by a node."""
    network = named_network(ModelConfig(name=str(card)))[0]
    pairs, names = Pairs(), images.classes.names
    for done, pair in enumerate(images.held_out, 1):
        rgb, true = images.read(pair, names)
        predicted = resized_labels(network.segment(rgb), *true.shape)
        pairs += count_pairs(true, names, predicted, images.names)
        on_progress(done, len(images.held_out))
    itself = dict(zip(names, names, strict=True))
    return iou_by_class(pairs, itself, itself)[0]


def _card(images: LabelledImages, recipe: Recipe, name: str) -> Card:
    """The kinds of classes that are not learnt go, unless a learnt one is a kind of them."""
    parent_of = parents(images.classes.kinds)
    kept = {kind for each in images.names for kind in lineage(each, parent_of)}
    kinds = {
        parent: [kind for kind in each if kind in kept]
        for parent, each in images.classes.kinds.items()
        if kept.intersection(each)
    }
    return Card(
        name=name or "segmenter",
        source=Source(path=Path(_FILE)),
        output="labels",
        labels=Labels(classes=images.names, kinds=kinds),
        size=recipe.size,
        licence="DINOv2 is Apache-2.0; the training images have their own terms",
        run_with_real_weights=True,
    )


def _backbone(folder: Path | None) -> Backbone:
    try:
        return Backbone.load(folder.expanduser() if folder else hub.fetch(_DINOV2))
    except (PerceptionError, OSError, ValueError) as error:
        cause = " ".join(str(error).partition("; ")[0].split())
        raise PerceptionError(
            f"{cause}; --backbone takes a folder with the safetensors of {_DINOV2.hub}"
        ) from None


def _fit(
    backbone: Backbone,
    head: Head,
    images: LabelledImages,
    card: Card,
    recipe: Recipe,
    add_bar: AddBar,
) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    random = np.random.default_rng(recipe.seed)
    each = int(np.clip(round(recipe.views / len(images.train)), _FEWEST_VIEWS, _MOST_VIEWS))
    views = [(pair, number) for pair in images.train for number in range(each)]
    pools = np.array_split(random.permutation(len(views)), -(-len(views) // _POOL))
    steps, encoded = recipe.steps * len(pools), 0
    fit = HeadFit(head, images.pixels, steps, device)
    on_view, on_step = add_bar("Encoding"), add_bar("Training")
    backbone.to(device)
    for pool in pools:
        ready = []
        for pair, number in (views[n] for n in pool):
            ready.append(_encoded(backbone, card, *_view(images, pair, number, random), device))
            on_view(encoded := encoded + 1, len(views))
        for step in fit.on(ready, recipe.steps, random):
            on_step(step, steps)


def _view(
    images: LabelledImages, pair: Pair, number: int, random: np.random.Generator
) -> tuple[Bytes, Bytes]:
    """An image as it is, or else closer, in another light, and every second time mirrored."""
    rgb, labels = images.read(pair, images.names)
    if not number:
        return rgb, labels
    sides = (random.uniform(0.7, 1) * np.array(labels.shape)).astype(int).clip(1)
    top, left = random.integers(labels.shape - sides + 1)
    part = np.s_[top : top + sides[0], left : left + sides[1]]
    if (labels[part] != UNLABELLED).any():
        rgb, labels = rgb[part], labels[part]
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(random.uniform(-0.3, 0.3))
    table = (255 * levels * np.exp(random.normal(0, 0.04, 3))).clip(0, 255).astype(np.uint8)
    way = -1 if number % 2 else 1
    return np.asarray(cv2.LUT(rgb[:, ::way].copy(), table[None]), np.uint8), labels[:, ::way].copy()


@torch.no_grad()
def _encoded(
    backbone: Backbone, card: Card, rgb: Bytes, labels: Bytes, device: torch.device
) -> Encoded:
    shape, (gain, offset) = Framing.of(card.size, *labels.shape).network, gain_and_offset(card)
    normalised = ((resized(rgb, shape) - FILL_RGB) * gain + offset).astype(np.float32)
    pixels = torch.from_numpy(normalised).permute(2, 0, 1)[None].to(device)
    with bfloat16_if_native(device):
        parts = backbone(pixels), guide(pixels)
    features, image = (part[0].permute(1, 2, 0).bfloat16().contiguous().cpu() for part in parts)
    small = resized_labels(labels, *(side // PATCH * CELLS // 2 for side in shape))
    return Encoded(features, image, torch.from_numpy(small))
