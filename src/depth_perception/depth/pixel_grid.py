"""An even grid of pixels, and images of one value for each."""

from math import sqrt
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats, Integers
from depth_perception.geometry.camera import Camera


def grid_step(camera: Camera, count: int) -> int:
    return max(1, round(sqrt(camera.width * camera.height / count)))


def nodes(image: NDArray[Any], step: int) -> NDArray[Any]:
    """The (rows, columns, ...) pixels of a grid."""
    return image[step // 2 :: step, step // 2 :: step]


def from_nodes(
    values: NDArray[Any], camera: Camera, step: int, how: int = cv2.INTER_LINEAR
) -> Floats:
    """Values at the `nodes`, interpolated over the image."""
    grow = np.array([[step, 0, step // 2], [0, step, step // 2]], float)
    size = (camera.width, camera.height)
    return np.asarray(cv2.warpAffine(values, grow, size, None, how, cv2.BORDER_REPLICATE), "f4")


def grid(camera: Camera, count: int) -> tuple[Integers, Integers]:
    """Columns and rows of about `count` evenly spread pixels."""
    step = grid_step(camera, count)
    row, column = np.mgrid[step // 2 : camera.height : step, step // 2 : camera.width : step]
    return column.ravel(), row.ravel()
