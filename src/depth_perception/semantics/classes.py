"""The classes that geometry alone can tell, and a colour for any class."""

from colorsys import hsv_to_rgb
from zlib import crc32

import numpy as np

from depth_perception.arrays import Bytes

UNLABELLED = 255  # In an array of labels


class _Colours(dict[str, tuple[int, int, int]]):
    def __missing__(self, name: str) -> tuple[int, int, int]:
        """A segmenter's class has a hue that depends on its name alone."""
        red, green, blue = hsv_to_rgb(crc32(name.encode()) / 2**32, 0.65, 230)
        return round(red), round(green), round(blue)


CLASS_COLOURS = _Colours(
    {
        "obstacle": (214, 69, 65),
        "drivable ground": (140, 140, 130),
        "overhang": (90, 140, 220),
        "rough ground": (200, 160, 70),
    }
)
GEOMETRIC_CLASSES = tuple(CLASS_COLOURS)
CLASS_COLOURS.update(
    sky=(205, 225, 245),
    road=(110, 105, 115),
    mud=(95, 60, 30),
    water=(30, 100, 200),
    soil=(185, 150, 110),
    grass=(140, 200, 90),
    tree=(40, 120, 50),
    vegetation=(60, 150, 60),
    wall=(225, 150, 80),
    berm=(235, 205, 150),
    pothole=(255, 110, 0),
    rock=(230, 230, 235),
    forest_floor=(190, 160, 100),
    undergrowth=(160, 210, 90),
    foliage=(50, 170, 80),
    branch=(240, 140, 60),
    trunk=(150, 90, 50),
    person=(255, 0, 200),
    truck=(255, 210, 0),
)
OBSTACLE, GROUND, OVERHANG, ROUGH_GROUND = range(len(GEOMETRIC_CLASSES))


def palette(names: tuple[str, ...]) -> Bytes:
    """(N, 3) RGB."""
    return np.array([CLASS_COLOURS[name] for name in names], np.uint8)


def coloured(labels: Bytes, names: tuple[str, ...]) -> Bytes:
    """(..., 3) RGB; black where there is no label."""
    table = np.zeros((256, 3), np.uint8)
    table[: len(names)] = palette(names)
    return table.take(labels, axis=0)
