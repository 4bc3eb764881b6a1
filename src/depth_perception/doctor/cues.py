"""What a sweep and an image both show: the outlines of things, and bright and dark surfaces."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.geometry.camera import Camera

SIDE_EDGE, LEVEL_EDGE, BRIGHTNESS = range(3)
_NEIGHBOURS_DEG = ((0.25, 0.5, 1.0), (0.4, 0.8, 1.5))  # Along a ring, and across rings.
_EDGE_RATIO = 1.1
_MOST_MARKS = 1200  # Of edges, and as many again of brightness.
_CELLS_PER_DEG = 5


@dataclass(frozen=True)
class Marks:
    """Places where the LiDAR expects the image to show something. All arrays are (N, ...)."""

    points_m: Floats  # In the camera's frame
    cue: Integers  # Into `image_cues`
    weight: Floats  # Negative for a surface that is darker than its surroundings


def image_cues(rgb: Bytes, camera: Camera) -> Floats:
    """(3, height, width) by cue: how far each pixel stands out from its surroundings, in sigmas.

    Foliage is full of edges and sky has none, but neither is a better place for a mark to fall.
    """
    degree_px = camera.fx * np.pi / 180
    light = np.log(rgb.astype(np.float32) + 16)
    light = cv2.GaussianBlur(light, (0, 0), max(0.7, 0.12 * degree_px))
    slopes = (cv2.Sobel(light, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    edges = [np.einsum("ijk,ijk->ij", slope, slope) ** 0.25 for slope in slopes]
    layers = [*(cv2.GaussianBlur(edge, (0, 0), 0.15 * degree_px) for edge in edges), light[..., 1]]

    def around(values: Floats, side_deg: float) -> Floats:
        window = (int(side_deg * degree_px) | 1,) * 2
        return np.asarray(cv2.blur(cv2.blur(values, window), window), np.float32)

    details = [layer - around(np.asarray(layer, np.float32), 2) for layer in layers]
    return np.array([_in_sigmas(detail, around(detail**2, 4)) for detail in details])


def lidar_marks(points_m: Floats, origin_m: Floats, strength: Floats | None) -> Marks:
    """From (N, 3) returns and the LiDAR's own place, both in the camera's frame."""
    rays_m = points_m - origin_m
    range_m = np.linalg.norm(rays_m, axis=1)
    x, y, z = rays_m.T
    bearings_deg = np.degrees(np.c_[np.arctan2(x, z), np.arcsin(y / range_m)])
    places_m, cues, weights = _outlines(rays_m, range_m, bearings_deg)
    parts = [_most_telling(places_m + origin_m, cues, weights)]
    if strength is not None and np.ptp(strength) > 0:
        contrast = _contrast(strength, bearings_deg)
        parts.append(_most_telling(points_m, np.full(len(contrast), BRIGHTNESS), contrast))
    return Marks(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _outlines(rays_m: Floats, range_m: Floats, bearings_deg: Floats) -> tuple[Floats, ...]:
    """Halfway from a return to a neighbour that lies far behind it, at the nearer one's range."""
    tree, inverse, found = KDTree(bearings_deg, balanced_tree=False), 1 / range_m, []
    for cue, step in enumerate(np.eye(2)):
        sides = [_neighbours(tree, sign * step, _NEIGHBOURS_DEG[cue]) for sign in (1, -1)]
        for beyond, within in (sides, sides[::-1]):
            drop = inverse - inverse[beyond]
            is_edge = (beyond >= 0) & (within >= 0) & (inverse > _EDGE_RATIO * inverse[beyond])
            # Distant ground also recedes quickly, but does so evenly.
            near = np.flatnonzero(is_edge & (drop > 3 * np.abs(inverse[within] - inverse)))
            far = beyond[near]
            ratio = range_m[far] / range_m[near]
            gap_deg = np.linalg.norm(bearings_deg[near] - bearings_deg[far], axis=1)
            weight = np.sqrt(np.minimum(1, np.log(ratio) / 0.4)) * np.minimum(1, 0.5 / gap_deg)
            places_m = (rays_m[near] + rays_m[far] / ratio[:, None]) / 2
            found.append((places_m, np.full(len(near), cue), weight))
    return tuple(np.concatenate(arrays) for arrays in zip(*found, strict=True))


def _neighbours(tree: KDTree, step: Floats, distances_deg: tuple[float, ...]) -> Integers:
    """The next return in one direction, whatever the pattern of beams; -1 if there is none."""
    nearest = np.full(tree.n, -1)
    for distance_deg in distances_deg:
        lacking = np.flatnonzero(nearest < 0)
        wanted_deg = tree.data[lacking] + distance_deg * step
        index = tree.query(wanted_deg, distance_upper_bound=0.6 * distance_deg)[1]
        nearest[lacking] = np.where(index < tree.n, index, -1)
    return nearest


def _contrast(strength: Floats, bearings_deg: Floats) -> Floats:
    """Against the returns beside it, since each laser has a gain of its own."""
    cells = ((bearings_deg - bearings_deg.min(axis=0)) * _CELLS_PER_DEG).astype(int)
    shape = tuple(cells.max(axis=0) + 1)
    index = np.ravel_multi_index(tuple(cells.T), shape)

    def around(values: Floats, window: tuple[int, int]) -> Floats:
        sums, counts = (
            cv2.blur(np.bincount(index, each, np.prod(shape)).reshape(shape), window).ravel()[index]
            for each in (values, np.ones(len(index)))
        )
        return np.asarray(sums / counts)

    rank = np.searchsorted(np.sort(strength), strength) / len(strength)  # Scales differ by driver.
    detail = rank - around(rank, (3, 15))
    return _in_sigmas(detail, around(detail**2, (21, 21)))


def _in_sigmas(detail: Floats, variance: Floats) -> Floats:
    return np.asarray(np.clip(detail / np.sqrt(variance + 0.3 * variance.mean() + 1e-9), -3, 3))


def _most_telling(points_m: Floats, cues: Floats | Integers, weights: Floats) -> list[Any]:
    chance = np.random.default_rng(0).random(len(weights))
    best = np.argsort(-np.abs(weights) * np.sqrt(chance))[:_MOST_MARKS]
    return [points_m[best].astype(np.float32), cues[best], weights[best].astype(np.float32)]
