"""The report's pictures."""

from base64 import b64encode
from itertools import cycle
from typing import TypedDict

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, Mask
from depth_perception.evaluation.metrics.boundaries import depth_edges
from depth_perception.geometry.poses import invert
from depth_perception.geometry.projection import Projection
from depth_perception.mapping.grids import FREE, OCCUPIED, ElevationGrid
from depth_perception.recordings.annotation import IGNORED, Voxels

Colour = tuple[int, int, int]


class Panel(TypedDict):
    caption: str
    jpeg: str  # Base64
    scale: str  # One of SCALES, or empty
    ticks: list[str]  # Evenly along the scale
    legend: dict[str, Colour]


class Figure(TypedDict):
    title: str
    panels: list[Panel]


def _ramp(*colours: Colour) -> Bytes:
    along = np.linspace(0, len(colours) - 1, 256)
    channels = [np.interp(along, range(len(colours)), values) for values in np.transpose(colours)]
    return np.stack(channels, axis=1).astype(np.uint8)


def _colour_map(code: int) -> Bytes:
    bgr = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], code)
    return np.asarray(bgr, np.uint8)[0, :, ::-1]


SCALES = {
    "depth": _colour_map(cv2.COLORMAP_TURBO)[::-1],
    "error": _ramp((30, 70, 230), (140, 175, 250), (245, 245, 235), (250, 150, 120), (210, 20, 30)),
    "sigma": _colour_map(cv2.COLORMAP_MAGMA),
    "height": _colour_map(cv2.COLORMAP_VIRIDIS),
}
PALETTE: tuple[Colour, ...] = (
    *((0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233)),
    *((120, 94, 240), (140, 86, 75), (150, 160, 30), (220, 38, 127), (0, 90, 90), (90, 90, 90)),
)
_CLASS_COLOURS = {"obstacle": PALETTE[1], "ground": PALETTE[2], "drivable ground": PALETTE[2]}
_WIDTH_PX = 720
_BLANK, _SKY, _SEEN = (60, 62, 66), (205, 225, 245), (120, 124, 130)
_TRUE_ONLY, _PREDICTED_ONLY, _BOTH = (70, 160, 255), (255, 90, 60), (245, 245, 235)
_MOST_ERROR, _MOST_SIGMA, _MOST_ERROR_M = 0.2, 0.3, 0.2


def depth_panels(
    rgb: Bytes,
    depth_m: Floats,
    relative_sigma: Floats | None,
    truth: Projection,
    dense_m: Floats | None,
    max_m: float,
) -> list[Panel]:
    rgb = np.asarray(cv2.resize(rgb, depth_m.shape[::-1]), np.uint8)
    dim = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) // 3] * 3).astype(np.uint8)
    near_m = max_m / 40
    ticks = [
        f"{value_m:.2g}" if value_m < 99 else f"{value_m:.0f}"
        for value_m in np.geomspace(near_m, max_m, 5)
    ]

    def by_depth(values_m: Floats) -> Bytes:
        shaded = _shade(np.log(values_m / near_m) / np.log(max_m / near_m), "depth")
        shaded[values_m == np.inf] = _SKY
        return shaded

    def at_truth(colours: Bytes) -> Bytes:
        return dots(
            dim, truth.row, truth.column, colours, round(dim.shape[1] / 500) * (dense_m is None)
        )

    error = depth_m[truth.row, truth.column] / np.minimum(truth.depth_m, max_m) - 1
    error[np.isinf(error)] = np.nan
    edges = depth_edges(depth_m, max_m)
    true_edges = None if dense_m is None else depth_edges(dense_m, max_m)
    panels = [
        panel("Image", rgb),
        panel("Depth, m", by_depth(depth_m), "depth", ticks),
        panel("Truth, m", at_truth(by_depth(truth.depth_m)), "depth", ticks),
        panel(
            "Error; red is too far",
            at_truth(_shade(0.5 + error / (2 * _MOST_ERROR), "error")),
            "error",
            ["-20%", "0", "+20%"],
        ),
        _agreement("Depth edges", dim, edges, true_edges),
    ]
    if relative_sigma is not None and np.isfinite(relative_sigma).any():
        shaded = _shade(relative_sigma / _MOST_SIGMA, "sigma")
        panels.append(panel("Sigma", shaded, "sigma", ["0", "15%", "30%"]))
    return panels


def ground_panels(grid: ElevationGrid, true_m: Floats, camera_m: Floats) -> list[Panel]:
    """`true_m` is (N, 3), in the map's frame like `camera_m`."""
    height_m = grid.layers["height"] + (grid.origin_m[2] - camera_m[2])
    cells = np.floor((true_m[:, :2] - grid.origin_m[:2]) / grid.cell_m).astype(int)
    inside = ((cells >= 0) & (cells < height_m.shape)).all(axis=1)
    (i, j), z_m = cells[inside].T, true_m[inside, 2] - camera_m[2]
    known_m = z_m[np.isfinite(height_m[i, j])]
    low_m, high_m = np.percentile(known_m if len(known_m) else [-3, 0], (2, 98)) + np.r_[-0.1, 0.1]
    ticks = [f"{value_m:.1f}" for value_m in np.linspace(low_m, high_m, 3)]
    blank = _shade(np.full(height_m.shape, np.nan), "height")
    place = (camera_m - grid.origin_m)[:2] / grid.cell_m
    side = f"{len(height_m) * grid.cell_m:.0f} m across"

    def at_truth(values: Floats, scale: str) -> Bytes:
        dot = int(len(z_m) < 0.1 * height_m.size)
        return _from_above(dots(blank, i, j, _shade(values, scale), dot), place)

    mapped = _from_above(_shade((height_m - low_m) / (high_m - low_m), "height"), place)
    error = 0.5 + (height_m[i, j] - z_m) / (2 * _MOST_ERROR_M)
    return [
        panel(f"Map, m above the camera; {side}", mapped, "height", ticks),
        panel("Truth", at_truth((z_m - low_m) / (high_m - low_m), "height"), "height", ticks),
        panel(
            "Error; red is too high", at_truth(error, "error"), "error", ["-0.2 m", "0", "+0.2 m"]
        ),
    ]


def space_panels(
    true: Voxels,
    codes: Bytes,
    class_names: tuple[str, ...],
    of_true: dict[str, str],
    of_predicted: dict[str, str],
) -> list[Panel]:
    """`codes` is the map on the truth's grid. Each side's names have the class they score as."""
    place = invert(true.camera_from_grid)[:2, 3] / true.voxel_m
    spare = cycle(colour for colour in PALETTE if colour not in _CLASS_COLOURS.values())
    colours = {
        name: _CLASS_COLOURS.get(name) or next(spare) for name in sorted({*of_true.values()})
    }

    def top(caption: str, held: Bytes, names: tuple[str, ...], classes: dict[str, str]) -> Panel:
        table = np.array([_BLANK, _SEEN, *[_BOTH] * 254], np.uint8)
        for index, name in enumerate(names):
            table[OCCUPIED + index] = colours.get(classes.get(name, ""), _BOTH)
        solid = _solid(held)[..., ::-1]
        highest = np.take_along_axis(held[..., ::-1], solid.argmax(axis=2)[..., None], 2)[..., 0]
        shown = np.where(solid.any(axis=2), highest, (held == FREE).any(axis=2) * np.uint8(FREE))
        present = {
            classes.get(names[code - OCCUPIED])
            for code in np.unique(shown).tolist()
            if 0 <= code - OCCUPIED < len(names)
        }
        legend = {name: colour for name, colour in colours.items() if name in present}
        return panel(caption, _from_above(table[shown], place), legend=legend | {"free": _SEEN})

    solid, true_solid = _solid(codes), _solid(true.codes)
    wrong, missed = (solid & (true.codes == FREE)).sum(axis=2), (true_solid & ~solid).sum(axis=2)
    counts = np.stack([(solid & true_solid).sum(axis=2), wrong, missed])
    verdicts = np.array([_BOTH, _PREDICTED_ONLY, _TRUE_ONLY], np.uint8)[counts.argmax(axis=0)]
    verdicts[~counts.any(axis=0)] = _BLANK
    legend = {"both": _BOTH, "map only": _PREDICTED_ONLY, "truth only": _TRUE_ONLY}
    return [
        top(
            f"Map, highest voxel; {len(codes) * true.voxel_m:.0f} m across",
            codes,
            class_names,
            of_predicted,
        ),
        top("Truth", true.codes, true.class_names, of_true),
        panel(
            "Most observed voxels of a column are in", _from_above(verdicts, place), legend=legend
        ),
    ]


def _solid(codes: Bytes) -> Mask:
    return np.asarray((codes >= OCCUPIED) & (codes != IGNORED))


def _agreement(caption: str, dim: Bytes, predicted: Mask, true: Mask | None) -> Panel:
    drawn = dim.copy()
    drawn[predicted] = _PREDICTED_ONLY
    legend = {"predicted": _PREDICTED_ONLY}
    if true is not None:
        drawn[true], drawn[true & predicted] = _TRUE_ONLY, _BOTH
        legend |= {"true": _TRUE_ONLY, "both": _BOTH}
    return panel(caption, drawn, legend=legend)


def _shade(shares: Floats, scale: str) -> Bytes:
    index = np.nan_to_num(255 * np.clip(shares, 0, 1), nan=256).astype(np.intp)
    return np.vstack([SCALES[scale], _BLANK]).astype(np.uint8)[index]


def dots(ground: Bytes, row: Integers, column: Integers, colours: Bytes, extra_px: int) -> Bytes:
    drawn = ground.copy()
    for down, right in np.ndindex(extra_px + 1, extra_px + 1):
        at = (
            np.minimum(np.add(row, down), len(drawn) - 1),
            np.minimum(np.add(column, right), drawn.shape[1] - 1),
        )
        drawn[at] = colours
    return drawn


def _from_above(rgb: Bytes, camera: Floats) -> Bytes:
    """An (x, y) picture with x up and y to the left, and a ring round the camera's cell."""
    zoom = max(1, _WIDTH_PX // max(rgb.shape))
    rgb = np.ascontiguousarray(rgb[::-1, ::-1].repeat(zoom, axis=0).repeat(zoom, axis=1))
    row, column = (np.array(rgb.shape[:2]) - camera * zoom).round().astype(int).tolist()
    cv2.circle(rgb, (column, row), 7, (255, 255, 255), 2, cv2.LINE_AA)
    return rgb


def panel(
    caption: str,
    rgb: Bytes,
    scale: str = "",
    ticks: list[str] | None = None,
    legend: dict[str, Colour] | None = None,
) -> Panel:
    shrink = min(1, _WIDTH_PX / rgb.shape[1])
    bgr = cv2.resize(rgb[..., ::-1], None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    options = [cv2.IMWRITE_JPEG_QUALITY, 82]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    jpeg = b64encode(cv2.imencode(".jpg", bgr, options)[1].tobytes()).decode()
    return Panel(caption=caption, jpeg=jpeg, scale=scale, ticks=ticks or [], legend=legend or {})


def distribution_panel(caption: str, counts: list[list[int]], edges_m: list[float]) -> Panel:
    """Each band of image rows is scaled to its own most common depth."""
    shares = np.array(counts) / np.max(counts, axis=1, keepdims=True).clip(1)
    rgb = _shade(shares, "sigma").repeat(8, axis=0).repeat(12, axis=1)
    return panel(caption, rgb, ticks=[f"{edge_m:g} m" for edge_m in edges_m[:: len(edges_m) // 4]])
