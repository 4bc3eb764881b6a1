"""Images with their truth, as the compact network learns from them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.recordings.array_files import reading

_INDEX = "views.json"
_STRETCH, _LEAST_STRETCH = 100, 8
_HELD_OUT, _GAP = 0.15, 0.05


class View(NamedTuple):
    rgb: Bytes  # (height, width, 3)
    depth_m: Floats  # (height, width) float16 along z; NaN is unknown and +Inf is sky
    labels: Bytes  # (height, width); UNLABELLED is unknown
    focal_px: float
    taught_m: Floats | None = None  # A teacher's depth, in the form of `depth_m`

    def cropped(self, height: int, width: int) -> "View":
        """Its middle, or along a side that is short already, all of it."""
        rows, columns = self.labels.shape
        top, left = max(rows - height, 0) // 2, max(columns - width, 0) // 2
        window = slice(top, top + height), slice(left, left + width)
        taught_m = None if self.taught_m is None else self.taught_m[window].copy()
        rgb, depth_m, labels = self.rgb[window], self.depth_m[window], self.labels[window]
        return View(rgb.copy(), depth_m.copy(), labels.copy(), self.focal_px, taught_m)


class Material(NamedTuple):
    """All that a training reads."""

    learn: list[View]  # Of one size
    held_out: list[View]
    classes: tuple[str, ...]  # By label; empty if no view has labels
    shape: tuple[int, int]  # Height and width at which the model is to run


def save_material(material: Material, folder: Path) -> None:
    views = material.learn + material.held_out
    for number, view in enumerate(views):
        parts = {name: part for name, part in view._asdict().items() if part is not None}
        np.savez(folder / f"{number}.npz", **parts)
    index = [len(material.learn), len(views), material.classes, material.shape]
    (folder / _INDEX).write_text(json.dumps(index))


def load_material(folder: Path) -> Material:
    with reading(folder):
        learn, count, classes, (height, width) = json.loads((folder / _INDEX).read_bytes())
        views = []
        for number in range(count):
            with np.load(folder / f"{number}.npz") as parts:
                views.append(View(**parts)._replace(focal_px=float(parts["focal_px"])))
    return Material(views[:learn], views[learn:], tuple(classes), (height, width))


def split(views: Sequence[View]) -> tuple[list[View], list[View]]:
    """Those of one recording to learn from, and those to hold out.

    Neighbouring frames are nearly the same, so the end of each stretch is held out whole, and a
    few frames on either side of it are used for neither.
    """
    if len(views) < _LEAST_STRETCH:
        return list(views), []
    stretches = max(len(views) // _STRETCH, 1)
    learn: list[View] = []
    held_out: list[View] = []
    for number in range(stretches):
        start, end = (len(views) * n // stretches for n in (number, number + 1))
        held, gap = (max(round(share * (end - start)), 1) for share in (_HELD_OUT, _GAP))
        learn += views[start + gap * bool(number) : end - held - gap]
        held_out += views[end - held : end]
    return learn, held_out
