"""The classes that a segmenter gives the voxel map, beside the geometric ones."""

import math

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers, Mask
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import invert, pose
from depth_perception.mapping import movers, votes
from depth_perception.mapping.evidence import Vehicle
from depth_perception.mapping.grids import OCCUPIED, ElevationGrid
from depth_perception.mapping.label_view import LabelView
from depth_perception.mapping.odds import Details, State
from depth_perception.mapping.rolling import RollingWindow
from depth_perception.semantics.class_file import NO_CLASS
from depth_perception.semantics.class_set import DRIVABLE, MUD, SKY, THINGS, WATER, Legend
from depth_perception.semantics.classes import (
    GEOMETRIC_CLASSES,
    OBSTACLE,
    OVERHANG,
    ROUGH_GROUND,
    UNLABELLED,
)

_STRIDES_M = {"vehicle": 1.0, "person": 0.4}  # What each covers between two sweeps
_MOVERS = tuple(_STRIDES_M)
_ABOVE_GROUND = (*_MOVERS, "vegetation")
_GAP_M = 0.3  # Ground between the pixels takes the nearest label within this.
_SMALL_SHARE = 0.05  # Of an image
_BANK_SLOPE, _BANK = 0.3, len(GEOMETRIC_CLASSES)  # Steeper ground is a sort of its own.
_BLOCK_M = 2.0


class Naming:
    """Classes are indices into `legend`, which begins with the geometric ones and only grows."""

    def __init__(self, window: RollingWindow) -> None:
        self._window = window
        self._columns = window.columns()
        self._leaders, self._leads = (np.zeros(self._columns.shape, np.uint8) for _ in range(2))
        self.legend = Legend.of(GEOMETRIC_CLASSES)
        self._in_use = False

    def clear(self) -> None:
        self._leads.fill(0)

    def follow(self, vehicle: Vehicle) -> None:
        self._columns.follow(vehicle, (self._leaders, 0), (self._leads, 0))

    def vote(
        self,
        view: LabelView,
        state: State,
        marks: Bytes,
        solid: Integers,
        now_s: float | None,
    ) -> Integers:
        """Give the voxels of positive odds, which were `solid`. `now_s` is None for late labels.

        `marks` is blank, and is left so.
        """
        window, camera, table = self._window, view.camera, self._classes(view.legend)
        camera_from_cells = invert(view.odom_from_camera) @ pose(np.eye(3), window.origin_m)
        camera_from_cells[:3, :3] *= window.cell_m
        inwards, outwards = (
            camera_from_cells[:3].copy(),
            np.linalg.inv(camera_from_cells)[:3].copy(),
        )
        lens, legend = np.array([camera.fx, camera.fy, camera.cx, camera.cy]), view.legend

        def seen(mapping: Floats, wanted: Mask) -> votes.Seen:
            labels = np.where(wanted, table, np.uint8(UNLABELLED)).take(view.labels)
            return mapping, lens, labels, view.depth_m, view.sigma_m

        moves = legend.any_of(*_MOVERS)
        if now_s is not None:
            risen = votes.occupy(state, window.shape, seen(outwards, moves), now_s)
            solid = np.concatenate([solid, risen])
        # A rock, a pothole or mud shares its voxels with the road, which would always outvote it.
        small = np.bincount(view.labels.ravel(), minlength=256) < _SMALL_SHARE * view.labels.size
        small |= legend.any_of(MUD, WATER)
        large = legend.any_of(*THINGS) & ~small
        for wanted, spreads in ((small & moves, False), (small & ~moves, True), (large, False)):
            votes.on_things(state, marks, seen(outwards, wanted), spreads)
        votes.on_voxels(state, marks, solid, seen(inwards, table < UNLABELLED))
        low = ~legend.any_of(*_ABOVE_GROUND)
        for wanted in (low, low & small):
            votes.on_ground(self._leaders, self._leads, seen(outwards, wanted))
        self._in_use = True
        return solid

    def follow_movers(
        self,
        state: State,
        marks: Bytes,
        solid: Integers,
        hits: Integers,
        sensor: Floats,
        now_s: float,
    ) -> Integers:
        """Give `solid` anew. `marks` are of a sweep that is yet to be applied, from `sensor`."""
        strides = np.zeros(256, np.uint8)
        for kind, stride_m in _STRIDES_M.items():
            strides[self.legend.any_of(kind)] = math.ceil(stride_m / self._window.cell_m)
        if not self._in_use:
            return solid
        # Even with no mover, or the first to come would stop the maps while the kernels compile.
        known = movers.find(state, solid, strides)
        named = movers.within_a_stride(state, marks.shape, known, strides, now_s)
        struck, risen = movers.follow(state, marks, named, hits, strides)
        filled = movers.fill(state, marks, struck, sensor, now_s)
        movers.wipe_trails(state, marks, known, struck, strides, now_s)
        return np.concatenate([solid, risen, filled])

    def name(
        self,
        voxels: Bytes,
        held: Integers,
        details: Details,
        laid: Integers,
        ground: ElevationGrid | None,
    ) -> Bytes | None:
        """Replace geometric classes by labels, and give the class of each column's ground.

        `held` and `laid` are the flat indices of the occupied voxels: those with `details`, and
        those that only the ground runs through.
        """
        if not self._in_use:
            return None
        occupied, under = np.concatenate([held, laid]), self._ground()
        geometric, columns = voxels.take(occupied) - np.uint8(OCCUPIED), occupied // voxels.shape[2]
        stands = (geometric == OBSTACLE) | (geometric == OVERHANG)
        labels = np.where(stands, np.uint8(UNLABELLED), under.take(columns))
        np.copyto(labels[: len(held)], details["label"], where=details["votes"] > 0)
        banks = self._banks(ground).take(columns) & ~stands if ground else False
        # What stands in the way is never called something that may be driven over.
        passable = self.legend.any_of(DRIVABLE, MUD, WATER)[labels] | (labels == ROUGH_GROUND)
        labels[(stands & passable) | (banks & self.legend.any_of(DRIVABLE)[labels])] = UNLABELLED
        labels = self._like_neighbours(labels, np.where(banks, _BANK, geometric), occupied)
        voxels.put(occupied, OCCUPIED + np.where(labels == UNLABELLED, geometric, labels))
        return under

    def _ground(self) -> Bytes:
        if not (voted := self._leads > 0).any():
            return np.full(voted.shape, UNLABELLED, np.uint8)
        away, nearest = cv2.distanceTransformWithLabels(
            (~voted).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        classes: Bytes = self._leaders[voted].take(np.asarray(nearest, np.int32) - 1, mode="clip")
        classes[away > _GAP_M / self._window.cell_m] = UNLABELLED
        return classes

    def _banks(self, ground: ElevationGrid) -> Mask:
        """By column: whether its ground is steep."""
        window, slope = self._window, ground.layers["slope"]
        for axis, side in enumerate(window.shape[:2]):
            centres_m = window.origin_m[axis] + (np.arange(side) + 0.49) * window.cell_m
            cells = ((centres_m - ground.origin_m[axis]) / ground.cell_m).astype(int)
            slope = slope.take(cells, axis, mode="clip")
        return np.asarray(slope > _BANK_SLOPE)

    def _like_neighbours(self, labels: Bytes, sorts: Integers, occupied: Integers) -> Bytes:
        """What no pixel has shown takes the usual label of its sort of geometry nearby.

        So a wall goes on past the edge of the image. Costs take no notice of this guess.
        """
        side, shape = max(round(_BLOCK_M / self._window.cell_m), 1), self._window.shape
        nx, ny, nz = (-(-cells // side) for cells in shape)
        block = votes.blocks_of(occupied, sorts.astype(np.uint8), shape, side)
        telling = (labels != UNLABELLED) & ~self.legend.any_of(*_MOVERS)[labels]
        blocks = (_BANK + 1) * nz * nx * ny
        # The long tail lets the commonest label prevail far from all, and not the nearest rock.
        places_m = np.arange(max(nx, ny, nz), dtype=np.float32) * _BLOCK_M
        weights = 1 / (1 + (places_m[:, None] - places_m) ** 2)
        best, most = np.full(blocks, UNLABELLED, np.uint8), np.zeros(blocks, np.float32)
        for label in np.flatnonzero(np.bincount(labels[telling])):
            counts = np.bincount(block[labels == label], minlength=blocks).astype(np.float32)
            level = weights[:nx, :nx] @ counts.reshape(-1, nx, ny) @ weights[:ny, :ny]
            near = (weights[:nz, :nz] ** 2 @ level.reshape(-1, nz, nx * ny)).ravel()
            best[near > most], most = label, np.maximum(near, most)
        return np.where(labels == UNLABELLED, best[block], labels)

    def _classes(self, legend: Legend) -> Bytes:
        """From a segmenter's labels to this map's classes, as a table. The sky is no surface."""
        known = dict(zip(self.legend.names, self.legend.kinds, strict=True))
        given = zip(legend.names, legend.kinds, strict=True)
        known |= {
            name: kind
            for name, kind in given
            if kind != SKY and name not in {NO_CLASS, *GEOMETRIC_CLASSES}
        }
        if OCCUPIED + len(known) > UNLABELLED:
            raise PerceptionError(f"a voxel cannot tell {len(known)} classes apart")
        self.legend = Legend(tuple(known), tuple(known.values()))
        index = {name: number for number, name in enumerate(known)}
        table = np.full(256, UNLABELLED, np.uint8)
        table[: len(legend.names)] = [index.get(name, UNLABELLED) for name in legend.names]
        return table
