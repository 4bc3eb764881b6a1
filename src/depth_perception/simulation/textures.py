"""Seamless detail textures, drawn from the seed, each with its chain of mipmaps."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from depth_perception.arrays import Floats
from depth_perception.simulation.labels import Label
from depth_perception.simulation.randomness import Seed

SIDE = 512
LEVELS = 10
_GRAVEL, _STONE, _BARK, _LITTER, _GRIME = range(5)

# Texture, its period in metres, contrast, and strength of relief.
_FINISHES = {
    Label.SOIL: (_GRAVEL, 5.0, 1.0, 0.7),
    Label.WALL: (_STONE, 14.0, 1.4, 0.55),
    Label.BERM: (_GRAVEL, 5.0, 1.3, 0.9),
    Label.ROAD: (_GRAVEL, 3.2, 0.9, 0.35),
    Label.MUD: (_GRAVEL, 3.2, 0.7, 0.45),
    Label.POTHOLE: (_GRAVEL, 3.2, 1.0, 0.5),
    Label.FOREST_FLOOR: (_LITTER, 4.5, 1.1, 0.6),
    Label.UNDERGROWTH: (_GRIME, 1.0, 1.0, 0.5),
    Label.FOLIAGE: (_GRIME, 1.5, 1.0, 0.5),
    Label.BRANCH: (_BARK, 1.0, 0.7, 0.5),
    Label.TRUNK: (_BARK, 2.2, 1.3, 1.0),
    Label.ROCK: (_STONE, 2.0, 1.1, 0.45),
    Label.TRUCK: (_GRIME, 6.0, 0.6, 0.1),
    Label.PERSON: (_GRIME, 0.8, 0.7, 1.0),
}


class Textures(NamedTuple):
    """`texels` is (textures, texels of all levels, 3): brightness about 0 and two slopes.

    `finishes` is (labels, 4): texture, period in metres, contrast, relief.
    """

    texels: Floats
    finishes: Floats


def draw_textures(seed: Seed) -> Textures:
    random = seed.generator("textures")
    drawn = [draw(random) for draw in (_gravel, _stone, _bark, _litter, _grime)]
    finishes = np.array([_FINISHES.get(label, (0, 1, 0, 0)) for label in Label], np.float32)
    finishes[:, 1:] *= random.uniform(0.8, 1.25, (len(Label), 3))
    return Textures(np.stack([_mipmaps(*each) for each in drawn]), finishes)


def clouds(random: np.random.Generator, slope: float, stretch: float = 1.0) -> Floats:
    """Seamless noise of unit variance; a greater `slope` is smoother, `stretch` draws it out."""
    frequency = np.hypot(fft.fftfreq(SIDE)[:, None] * stretch, fft.rfftfreq(SIDE)) + 3 / SIDE
    white = random.standard_normal((SIDE, SIDE), np.float32)
    field = fft.irfft2(fft.rfft2(white) * frequency.astype(np.float32) ** -slope)
    return np.asarray((field - field.mean()) / field.std(), np.float32)


def _mipmaps(brightness: Floats, height: Floats) -> Floats:
    slopes = [(np.roll(height, -1, axis) - np.roll(height, 1, axis)) / 2 for axis in (1, 0)]
    levels: list[NDArray[Any]] = [
        np.dstack([brightness - brightness.mean(), *slopes]).astype(np.float32)
    ]
    while len(levels) < LEVELS:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.concatenate([level.reshape(-1, 3) for level in levels])


def _strew(random: np.random.Generator, radii: Floats, aspect: float) -> tuple[Floats, Floats]:
    """Overlapping ellipses: a random shade for each, and its radius; both 0 between them."""
    canvas = np.zeros((SIDE, SIDE, 2), np.float32)
    for radius, (x, y, turn, shade) in zip(radii, random.random((len(radii), 4)), strict=True):
        outline = cv2.ellipse2Poly(
            (0, 0), (int(16 * radius), int(16 * radius * aspect)), int(360 * turn), 0, 360, 60
        )
        for left in {x * SIDE, (x * SIDE + 16) % SIDE - 16, (x * SIDE - 16) % SIDE + 16}:
            for top in {y * SIDE, (y * SIDE + 16) % SIDE - 16, (y * SIDE - 16) % SIDE + 16}:
                corners = np.add(outline, (16 * left, 16 * top)).astype(np.int32)
                cv2.fillConvexPoly(canvas, corners, (2 * shade - 1, float(radius)), shift=4)
    return canvas[..., 0], canvas[..., 1]


def _gravel(random: np.random.Generator) -> tuple[Floats, Floats]:
    shade, size = _strew(random, np.minimum(1.2 + random.exponential(1.5, 2500), 12), 0.7)
    stones = np.asarray(cv2.blur(size, (3, 3)))
    brightness = 0.13 * clouds(random, 0.8) + 0.35 * shade + 0.12 * (size > 0)
    return brightness, 0.7 * stones + 1.5 * clouds(random, 1.5)


def _stone(random: np.random.Generator) -> tuple[Floats, Floats]:
    """Blocks between joints, each with its own tilt and shade."""
    pad = SIDE // 4
    seeds = np.pad(random.random((SIDE, SIDE)) > 0.0009, pad, "wrap").astype(np.uint8)
    distance, cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L1, 3)
    traits = np.zeros(int(cells.max()) + 1, np.float32)
    traits[cells[seeds == 0]] = np.pad(clouds(random, 0), pad, "wrap")[seeds == 0]
    rows, columns = np.indices((SIDE, SIDE)) + pad
    bent = (
        rows + (5 * clouds(random, 1.6)).astype(int),
        columns + (5 * clouds(random, 1.6)).astype(int),
    )
    block = traits[cells[bent]]
    joints = (block != np.roll(block, 1, 0)) | (block != np.roll(block, 1, 1))
    brightness = 0.08 * block + 0.13 * clouds(random, 1.0, 0.4) - 0.25 * joints
    return brightness, 0.3 * block * distance[bent] + 1.5 * block + 4 * clouds(random, 1.6, 0.5)


def _bark(random: np.random.Generator) -> tuple[Floats, Floats]:
    furrows = np.minimum(np.abs(clouds(random, 1.2, 7)), 1)
    return 0.6 * furrows + 0.18 * clouds(random, 1.1), 3 * furrows


def _litter(random: np.random.Generator) -> tuple[Floats, Floats]:
    shade, size = _strew(random, random.uniform(4, 9, 4500), 0.55)
    return 0.55 * shade + 0.4 * (size > 0) + 0.16 * clouds(random, 1.1), 1.5 * shade


def _grime(random: np.random.Generator) -> tuple[Floats, Floats]:
    return 0.15 * clouds(random, 1.4, 1.4), 3 * clouds(random, 1.9)
