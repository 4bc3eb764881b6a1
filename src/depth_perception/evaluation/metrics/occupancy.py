"""IoU and mIoU, from one confusion matrix pooled over all the maps that are scored."""

from collections import Counter
from typing import Any

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.geometry.poses import invert, transform
from depth_perception.mapping.grids import FREE, OCCUPIED, UNKNOWN
from depth_perception.recordings.annotation import IGNORED, Voxels
from depth_perception.semantics.class_set import ClassSet

_EMPTY = (UNKNOWN, FREE)
_Kind = int | str  # One of _EMPTY, or a class


class Confusion:
    def __init__(self, classes: ClassSet) -> None:
        self.classes = classes
        self._counts: Counter[tuple[_Kind, _Kind]] = Counter()  # By truth and prediction
        self._predictable: set[str] = set()
        self._maps = 0

    def add(self, true: Voxels, codes: Bytes, class_names: tuple[str, ...]) -> float | None:
        """Take predicted `codes` on the truth's grid, and give their IoU where it was observed."""
        matrix = _count(true.codes.reshape(-1), codes.reshape(-1))
        matrix[IGNORED] = 0
        counts: Counter[tuple[_Kind, _Kind]] = Counter()
        for row, column in np.argwhere(matrix).tolist():
            kinds = _kind(row, true.class_names), _kind(column, class_names)
            counts[kinds] += int(matrix[row, column])
        self._counts.update(counts)
        self._predictable.update(class_names)
        self._maps += 1
        iou: float | None = self._scores(counts, "semantickitti")["iou"]
        return iou

    def summary(self, manners: tuple[str, ...]) -> dict[str, Any] | None:
        """The first manner's figures, and each one's under its name.

        A voxel that the truth never observed is left out in "semantickitti", and else is free.
        """
        if all(true in _EMPTY for true, _ in self._counts):
            return None
        scores = {manner: self._scores(self._counts, manner) for manner in manners}
        return {**scores[manners[0]], "manner": manners[0], "maps": self._maps, **scores}

    def _scores(self, counts: Counter[tuple[_Kind, _Kind]], manner: str) -> dict[str, Any]:
        pairs = [(*kinds, n) for kinds, n in counts.items()]
        if manner == "semantickitti":
            pairs = [(true, predicted, n) for true, predicted, n in pairs if true != UNKNOWN]
        both = sum(n for true, predicted, n in pairs if not {true, predicted} & set(_EMPTY))
        true_total = sum(n for true, _, n in pairs if true not in _EMPTY)
        predicted_total = sum(n for _, predicted, n in pairs if predicted not in _EMPTY)
        by_class = self._by_class(pairs)
        return {
            "iou": _share(both, true_total + predicted_total - both),
            "precision": _share(both, predicted_total),
            "recall": _share(both, true_total),
            "miou": _share(sum(by_class.values()), len(by_class)),
            "by_class": by_class,
        }

    def _by_class(self, pairs: list[tuple[_Kind, _Kind, int]]) -> dict[str, float]:
        """For the classes that the truth holds. Voxels of no such class count for none."""
        names = {true for true, _, _ in pairs if isinstance(true, str)}
        of_true, of_predicted = self.classes.common(names, self._predictable)
        hits, unions = Counter[str | None](), Counter[str | None]()
        for true, predicted, count in pairs:
            if true in _EMPTY or true in of_true:
                kinds = of_true.get(str(true)), of_predicted.get(str(predicted))
                unions.update(dict.fromkeys(kinds, count))
                hits[kinds[0]] += count * (kinds[0] == kinds[1])
        return {name: hits[name] / unions[name] for name in sorted(set(of_true.values()))}


def resampled(predicted: Voxels, true: Voxels) -> Bytes:
    """The predicted code at the centre of each true voxel; UNKNOWN off the predicted grid.

    A true voxel that is larger is occupied by any predicted one inside it, as it is by any return.
    """
    steps = _steps(predicted, true)
    if predicted.codes.shape == true.codes.shape and np.allclose(steps, np.eye(3, 4), atol=1e-4):
        return predicted.codes
    codes = _sample(predicted.codes, steps, np.zeros_like(true.codes))
    if predicted.voxel_m < true.voxel_m:
        solid = np.unravel_index(np.flatnonzero(predicted.codes >= OCCUPIED), predicted.codes.shape)
        at = np.floor(transform(_steps(true, predicted), np.transpose(solid) + 0.5)).astype(int)
        inside = ((at >= 0) & (at < codes.shape)).all(axis=1)
        codes[tuple(at[inside].T)] = predicted.codes[solid][inside]
    return codes


def _steps(a: Voxels, b: Voxels) -> Floats:
    """(3, 4): from a place in `b` to the same in `a`, each in its own voxels."""
    a_from_b = invert(a.camera_from_grid) @ b.camera_from_grid
    return np.asarray(a_from_b[:3] / a.voxel_m * [*[b.voxel_m] * 3, 1])


def _kind(code: int, names: tuple[str, ...]) -> _Kind:
    if code < OCCUPIED:
        return code
    return names[code - OCCUPIED] if code - OCCUPIED < len(names) else f"id {code - OCCUPIED}"


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@kernel
def _count(true: Bytes, predicted: Bytes) -> Integers:
    """Voxels that both sides leave empty enter no IoU, and are not counted."""
    matrix = np.zeros((256, 256), np.int64)
    for n in range(len(true)):
        if true[n] | predicted[n] >= OCCUPIED:
            matrix[true[n], predicted[n]] += 1
    return matrix


@kernel
def _sample(codes: Bytes, steps: Floats, sampled: Bytes) -> Bytes:
    nx, ny, nz = codes.shape
    for i in range(sampled.shape[0]):
        for j in range(sampled.shape[1]):
            x, y, z = steps[:, 0] * (i + 0.5) + steps[:, 1] * (j + 0.5) + steps[:, 3]
            for k in range(sampled.shape[2]):
                up = k + 0.5
                u, v, w = x + steps[0, 2] * up, y + steps[1, 2] * up, z + steps[2, 2] * up
                if 0 <= u < nx and 0 <= v < ny and 0 <= w < nz:
                    sampled[i, j, k] = codes[int(u), int(v), int(w)]
    return sampled
