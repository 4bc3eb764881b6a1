"""A fixed block of cells that follows the vehicle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats
from depth_perception.mapping.evidence import Vehicle

_STRIDES = 40  # To a side. The window moves by whole strides, so it seldom has to.


class RollingWindow:
    """Cells are aligned with the maps' frame, so they keep their place as the window moves."""

    def __init__(self, cell_m: float, size_m: tuple[float, ...], ahead_m: float) -> None:
        self.cell_m = cell_m
        self.shape = tuple(max(round(side_m / cell_m), 2) for side_m in size_m)
        self.turns = 0  # How far the layers' memory has moved, in cells, modulo its size.
        self._ahead_m = ahead_m
        self._stride = 2 ** np.log2(np.maximum(np.array(self.shape) // _STRIDES, 1)).astype(int)
        self._corner = np.zeros(len(size_m), np.int64)

    @property
    def origin_m(self) -> Floats:
        """The corner with the least coordinates."""
        return self._corner * self.cell_m

    def columns(self) -> "RollingWindow":
        """A window of this one's x and y, which moves as this does."""
        sides_m = tuple(side * self.cell_m for side in self.shape[:2])
        return RollingWindow(self.cell_m, sides_m, self._ahead_m)

    def follow(self, vehicle: Vehicle, *layers: tuple[NDArray[Any], float]) -> None:
        """Move to the vehicle. Each layer moves too, and what comes into it takes its blank."""
        centre_m = (vehicle.position_m + self._ahead_m * vehicle.forward)[: len(self.shape)]
        wanted = centre_m / self.cell_m - np.array(self.shape) // 2
        corner = np.rint(wanted / self._stride).astype(np.int64) * self._stride
        steps = np.clip(corner - self._corner, np.negative(self.shape), self.shape).tolist()
        self._corner = corner
        size, shift = int(np.prod(self.shape)), 0
        for step, side in zip(steps, self.shape, strict=True):
            shift = shift * side + step
        self.turns = (self.turns + shift) % size
        for layer, blank in layers:
            flat = layer.reshape(-1)  # One move in memory; what wraps round is then wiped.
            if 0 < abs(shift) < size:
                flat[max(-shift, 0) : size - max(shift, 0)] = flat[max(shift, 0) :][
                    : size - abs(shift)
                ]
            for axis, step in enumerate(steps):
                layer.swapaxes(0, axis)[np.s_[-step:] if step > 0 else np.s_[:-step]] = blank
