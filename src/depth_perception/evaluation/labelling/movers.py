"""Returns from things that move: at another time, the LiDAR saw through the place of them."""

from collections.abc import Sequence

import cv2
import numpy as np

from depth_perception.arrays import Mask
from depth_perception.evaluation.labelling.ground import polar
from depth_perception.evaluation.labelling.scans import Scan
from depth_perception.geometry.poses import invert, pose

_BIN_DEG = 0.25
_ROWS, _COLUMNS = 720, 1440
_REACH_BINS = 9  # Upwards and downwards: a little over the 2 degrees between 16 rings
_MARGIN_M, _MARGIN_SHARE = 0.3, 0.01
_CELL_M, _SIDE = 0.4, 600
_BODY_M = (0.3, 3.0)  # Over the ground. Lower is the road, and higher may be a tree above it.
_MOVED_SHARE = 0.15  # A vehicle that slides along itself uncovers only its end.
_MOVED_NEARBY_SHARE = 0.4
_LEAST_MOVED = 3
_LORRY_CELLS, _HALO_CELLS = 30, 5


class View:
    """How far one sweep saw in each direction, at the least."""

    def __init__(self, scan: Scan) -> None:
        self._view_from_odom = invert(scan.correction @ pose(np.eye(3), scan.origin_m))
        row, column, range_m = polar(scan.rays_m, _BIN_DEG)
        nearest_m = np.full((_ROWS, _COLUMNS), np.inf, np.float32)
        np.minimum.at(nearest_m, (row, column), range_m)
        nearest_m = np.asarray(cv2.erode(nearest_m, np.ones((1, 5), np.uint8)), np.float32)
        # The next return above and the next below must both have passed: between two rings lies
        # ground that neither hit.
        rows = np.arange(_ROWS, dtype=np.int16)[:, None]
        self._first = max(int(row.min(initial=_ROWS - 1)) - 1, 0)
        used = slice(self._first, int(row.max(initial=self._first)) + 2)
        bounds_m = []
        for flip in (np.s_[:], np.s_[::-1]):
            part_m = nearest_m[used][flip]
            own = rows[: len(part_m)]
            last = np.maximum.accumulate(np.where(np.isfinite(part_m), own, 0), axis=0)
            last = np.concatenate([last[:1], last[:-1]])
            bound_m = np.take_along_axis(part_m, last, axis=0)
            bound_m[(own - last > _REACH_BINS) | np.isinf(bound_m)] = 0
            bounds_m.append(np.minimum(bound_m, part_m)[flip])
        self._clear_m = np.minimum(*bounds_m)

    def sees_through(self, scan: Scan) -> Mask:
        row, column, range_m = polar(scan.rays_in(self._view_from_odom)[1], _BIN_DEG)
        clear_m = self._clear_m[np.clip(row - self._first, 0, len(self._clear_m) - 1), column]
        inside = (row >= self._first) & (row < self._first + len(self._clear_m))
        return np.asarray(inside & (clear_m > range_m * (1 + _MARGIN_SHARE) + _MARGIN_M))


def moving(scan: Scan, others: Sequence[View]) -> Mask:
    """What `others` saw through, and the rest of any object of which they saw through enough."""
    raised = scan.above_m > _BODY_M[0]
    candidates = scan.select(raised)
    moved = np.zeros(len(raised), bool)
    for view in others:
        moved[raised] |= view.sees_through(candidates)
    i, j = np.clip(scan.rays_m[:, :2] / _CELL_M + _SIDE / 2, 0, _SIDE - 1).astype(np.int32).T
    body = raised & (scan.above_m < _BODY_M[1])
    returns, gone = (
        np.bincount((i * _SIDE + j)[which], minlength=_SIDE**2).reshape(_SIDE, _SIDE).astype("f4")
        for which in (body, body & moved)
    )
    near = np.ones((3, 3), np.uint8)
    joined = cv2.dilate((returns > 0).astype(np.uint8), near[:2, :2])
    objects = np.asarray(cv2.connectedComponents(joined)[1], np.int32)
    of_object, gone_of_object = (np.bincount(objects.ravel(), w.ravel()) for w in (returns, gone))
    whole = gone_of_object >= np.maximum(_MOVED_SHARE * of_object, _LEAST_MOVED)
    # Somebody who walks along a wall is of one object with it.
    around, gone_around = (cv2.boxFilter(w, -1, (3, 3), normalize=False) for w in (returns, gone))
    part = gone_around >= np.maximum(_MOVED_NEARBY_SHARE * around, _LEAST_MOVED)
    cells = cv2.dilate(((whole[objects] | part) & (returns > 0)).astype(np.uint8), near)
    # A lorry's canopy and far side leave stray returns some way from its body.
    large = whole & (np.bincount(objects.ravel()) >= _LORRY_CELLS)
    halo = cv2.dilate(
        large[objects].astype(np.uint8), np.ones((2 * _HALO_CELLS + 1,) * 2, np.uint8)
    )
    return np.asarray(moved | (cells[i, j] > 0) | (raised & (halo[i, j] > 0)))
