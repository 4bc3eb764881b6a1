"""A user's labelled images, all read and checked before anything is trained."""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from depth_perception.arrays import Bytes, Floats, Integers, Mask
from depth_perception.errors import PerceptionError
from depth_perception.recordings.array_files import read_image, reading
from depth_perception.semantics.class_file import BUILT_IN, NO_CLASS, ClassFile, read_classes
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.sensors.images import to_rgb
from depth_perception.training.segmenter_folder import (
    TEST,
    TRAIN,
    VALIDATION,
    Pair,
    find_pairs,
    some,
)

_log = logging.getLogger(__name__)
_HELD_OUT_EVERY = 8
_RGB = np.array([1 << 16, 1 << 8, 1], np.int32)


@dataclass(frozen=True)
class LabelledImages:
    classes: ClassFile
    names: tuple[str, ...]  # Those that the training labels hold
    pixels: Floats  # Of each of them
    train: list[Pair]
    held_out: list[Pair]

    def read(self, pair: Pair, names: tuple[str, ...]) -> tuple[Bytes, Bytes]:
        """RGB, and indices into `names` or UNLABELLED."""
        return _read(pair, self.classes, names)


def open_images(folder: Path, source: str | None) -> LabelledImages:
    """`source` is a class set's name or path; by default it is looked for in the folder."""
    folder = folder.expanduser()
    pairs, unlabelled = find_pairs(folder)
    classes = read_classes(source or _own_classes(folder))
    counts, faults = {}, []
    for pair in pairs:
        try:
            labels = _read(pair, classes, classes.names)[1]
            counts[pair] = np.bincount(labels.ravel(), minlength=256)[: len(classes.names)]
        except PerceptionError as error:
            faults.append(str(error))
    if faults:
        raise PerceptionError(
            "; ".join(faults[:3]) + f"; {len(faults) - 3} more files" * (len(faults) > 3)
        )
    train, held_out = _split({pair: count for pair, count in counts.items() if count.any()})
    pixels = sum((counts[pair] for pair in train), np.zeros(len(classes.names)))
    names = tuple(name for name, count in zip(classes.names, pixels, strict=True) if count)
    if len(names) < 2:
        raise PerceptionError(
            f"the training labels in {folder} hold {f'only {names[0]}' if names else 'no class'}, "
            f"and a segmenter needs two; id {UNLABELLED} is no class unless the class set names it"
        )
    if unlabelled:
        _log.warning("left out, as they have no labels: %s", some(unlabelled))
    if absent := [name for name in classes.names if name not in names]:
        _log.warning("not learnt, as no training label holds them: %s", some(absent))
    kinds = Legend.of(names, classes.kinds).kinds
    if alone := [name for name, kind in zip(names, kinds, strict=True) if not kind]:
        _log.warning("only `kinds` can make these sky, mud or water: %s", some(alone))
    return LabelledImages(classes, names, pixels[pixels > 0].astype(float), train, held_out)


def _own_classes(folder: Path) -> str:
    for path in sorted(folder.iterdir()):
        if path.name.lower() in {"classes.yaml", "classes.yml"}:
            return str(path)
    if (name := folder.resolve().name.lower()) in BUILT_IN:
        _log.info("using the built-in classes of %s", name)
        return name
    raise PerceptionError(
        f"the labels' ids have no names: write {folder / 'classes.yaml'} with a line like "
        f"`ids: {{0: road, 1: mud, 2: sky}}`, or give --classes with {', '.join(BUILT_IN)}"
    )


def _split(counts: dict[Pair, Integers]) -> tuple[list[Pair], list[Pair]]:
    """The folder's own split, or else the last images: neighbours of a video are too alike."""
    train, validation, test = (
        [pair for pair in counts if pair.split == split] for split in (TRAIN, VALIDATION, TEST)
    )
    if validation or test:
        return train, validation or test
    held_out = []
    for pair in train[::-1][: len(train) // _HELD_OUT_EVERY]:
        others = sum(counts[other] for other in train if other != pair)
        if np.all(others >= counts[pair]):  # Most of a rare class stays.
            train.remove(pair)
            held_out.append(pair)
    return train, held_out


def _read(pair: Pair, classes: ClassFile, names: tuple[str, ...]) -> tuple[Bytes, Bytes]:
    bgr = read_image(pair.image, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if bgr.dtype.kind != "u":
        raise PerceptionError(f"{pair.image} holds {bgr.dtype}; save it with 8 or 16 bits")
    rgb = to_rgb(bgr, cv2.COLOR_BGR2RGB)
    with reading(pair.labels), Image.open(pair.labels) as image:
        if image.format == "JPEG":
            raise ValueError("it is a JPEG, which blurs labels; save them as PNG")
        shown = np.ones(image.size[::-1], bool)
        if image.mode in {"RGBA", "LA", "P"}:
            shown = np.asarray(image.convert("RGBA").getchannel("A")) > 0
        values, name_of, by_colour = _values(image, shown, classes)
        values[~shown] = -1
    if values.shape != rgb.shape[:2]:
        raise PerceptionError(
            f"{pair.labels} is {values.shape[1]}x{values.shape[0]} but {pair.image.name} is "
            f"{rgb.shape[1]}x{rgb.shape[0]}"
        )
    found, where = np.unique(values, return_inverse=True)
    name_of[-1] = NO_CLASS
    if unknown := [value for value in found.tolist() if value not in name_of]:
        what = some([f"#{value:06x}" if by_colour else str(value) for value in unknown])
        raise PerceptionError(
            f"{pair.labels} holds the {'colours' if by_colour else 'ids'} {what}, which the "
            f"class set's `{'colours' if by_colour else 'ids'}` do not name"
        )
    index = {name: number for number, name in enumerate(names)}
    table = np.array([index.get(name_of[value], UNLABELLED) for value in found.tolist()], np.uint8)
    return rgb, table[where].reshape(values.shape)


def _values(
    image: Image.Image, shown: Mask, classes: ClassFile
) -> tuple[Integers, dict[int, str], bool]:
    """A number for each pixel, the class that each number means, and whether they are colours."""
    by_id = {UNLABELLED: NO_CLASS} | classes.ids
    if image.mode in {"1", "I", "I;16", "I;16B"} or (image.mode == "L" and classes.ids):
        return np.asarray(image).astype(np.int32), by_id, False
    by_colour = {int(_RGB @ colour): name for name, colour in classes.colours.items()}
    rgb = np.asarray(image.convert("RGBA"))[..., :3]
    colours = rgb @ _RGB
    used = np.unique(colours[shown])
    if not classes.ids or set(used.tolist()) <= set(by_colour):
        return colours, by_colour, True
    grey = not (used % _RGB.sum()).any()
    if image.mode == "P":
        indices, first = np.unique(np.asarray(image)[shown], return_index=True)
        named = zip(indices.tolist(), colours[shown][first].tolist(), strict=True)
        if not grey and any(c in by_colour and by_colour[c] != by_id.get(i) for i, c in named):
            return colours, by_colour, True  # Its indices contradict its colours.
        # Programs that shrink a PNG renumber its palette, and keep the greys that were the ids.
        shown_as_mask = used.tolist() == [0, 0xFFFFFF] and len(classes.names) == 2
        if not grey or shown_as_mask or not set((used & 255).tolist()) <= set(by_id):
            return np.asarray(image).astype(np.int32), by_id, False
    return (colours & 255, by_id, False) if grey else (colours, by_colour, True)
