"""Depth images and occupancy arrays that somebody else's method has saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.errors import PerceptionError
from depth_perception.mapping.grids import FREE, OCCUPIED, UNKNOWN
from depth_perception.recordings.array_files import DEPTH_SUFFIXES, as_depth_m, read_array, reading
from depth_perception.recordings.frame_files import FrameFiles, only

_SHAPE = (256, 256, 32)  # Of SemanticKITTI and of UnScenes3D


@dataclass(frozen=True)
class Prediction:
    depth_m: Floats | None  # (height, width); NaN unknown
    codes: Bytes | None  # (x, y, z): UNKNOWN, FREE, or OCCUPIED plus the number of the class


class Predictions:
    """`from_raw_ids` numbers the classes of a `.label` file, which has the data set's own ids."""

    def __init__(
        self, folder: Path, units_per_m: float, from_raw_ids: Callable[[Integers], Bytes]
    ) -> None:
        suffixes = (*DEPTH_SUFFIXES, ".pkl", ".label")
        self._files = FrameFiles(folder, suffixes)
        if not self._files:
            raise PerceptionError(f"{folder} holds no predictions: {', '.join(suffixes)}")
        self._units_per_m, self._from_raw_ids = units_per_m, from_raw_ids

    def check_numbers(self, count: int) -> None:
        self._files.check_numbers(count)

    def read(self, names: Sequence[str]) -> Prediction:
        arrays = {path: self._array(path) for path in self._files.find(names)}
        grids = [path for path, values in arrays.items() if _is_grid(values)]
        depth, grid = only([path for path in arrays if path not in grids]), only(grids)
        return Prediction(
            as_depth_m(arrays[depth], self._units_per_m, depth) if depth else None,
            _codes(arrays[grid], grid) if grid else None,
        )

    def _array(self, path: Path) -> NDArray[Any]:
        if path.suffix.lower() != ".label":
            values = read_array(path)
            return values if values.shape == (1, 4) else np.squeeze(values)
        with reading(path):
            return self._from_raw_ids(np.fromfile(path, "<u2").reshape(_SHAPE))


def _is_grid(values: NDArray[Any]) -> bool:
    if values.ndim == 2:
        return bool(values.shape[1] == 4)
    return values.ndim != 3 or values.shape[2] > 4


def _codes(values: NDArray[Any], path: Path) -> Bytes:
    """From ids in a grid, the same flattened, scores by class first, or rows of x, y, z and id."""
    with reading(path):
        if values.ndim == 2:
            rows, values = values.astype(np.int64), np.zeros(_SHAPE, np.uint8)
            values[tuple(rows[:, :3].T)] = rows[:, 3]
        elif values.ndim == 4:
            values = values.argmax(axis=0)
        elif values.ndim == 1:
            values = values.reshape(_SHAPE)
    if values.shape != _SHAPE or (values.dtype.kind == "f" and (values % 1).any()):
        raise PerceptionError(
            f"{path} holds {values.dtype} of shape {values.shape}, not class ids of shape {_SHAPE}"
        )
    ids = values.astype(np.uint8)
    codes = ids + np.uint8(OCCUPIED)
    codes[ids == 0], codes[ids == 255] = FREE, UNKNOWN
    return codes
