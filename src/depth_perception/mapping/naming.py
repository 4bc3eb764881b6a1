"""The classes that a segmenter gives the voxel map, beside the geometric ones."""

import cv2
import numpy as np

from depth_perception.arrays import Bytes, Integers
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import invert, pose
from depth_perception.mapping import votes
from depth_perception.mapping.evidence import Vehicle
from depth_perception.mapping.grids import OCCUPIED
from depth_perception.mapping.label_view import LabelView
from depth_perception.mapping.odds import Details
from depth_perception.mapping.rolling import RollingWindow
from depth_perception.semantics.class_file import NO_CLASS
from depth_perception.semantics.class_set import DRIVABLE, MUD, SKY, THINGS, WATER, Legend
from depth_perception.semantics.classes import (
    GEOMETRIC_CLASSES,
    GROUND,
    OBSTACLE,
    OVERHANG,
    ROUGH_GROUND,
    UNLABELLED,
)

_SPREAD_M = 2.0  # Ground that no pixel has shown takes the nearest label within this.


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

    def vote(self, view: LabelView, details: Details, solid: Integers) -> None:
        window, camera, table = self._window, view.camera, self._classes(view.legend)
        odom_from_grid = pose(np.eye(3), window.origin_m)
        camera_from_cells = invert(view.odom_from_camera) @ odom_from_grid
        camera_from_cells[:3, :3] *= window.cell_m
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
        images = view.depth_m, view.sigma_m
        seen: votes.Seen = (camera_from_cells[:3].copy(), lens, table[view.labels], *images)
        votes.on_voxels(details, window.turns, solid, window.shape, seen)
        table[view.legend.any_of(*THINGS)] = UNLABELLED
        seen = (np.linalg.inv(camera_from_cells)[:3].copy(), lens, table[view.labels], *images)
        votes.on_ground(self._leaders, self._leads, seen)
        self._in_use = True

    def ground(self) -> Bytes | None:
        """The class of the ground in each column, or UNLABELLED; None before any label."""
        if not self._in_use:
            return None
        if not (voted := self._leads > 0).any():
            return np.full(voted.shape, UNLABELLED, np.uint8)
        away, nearest = cv2.distanceTransformWithLabels(
            (~voted).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        classes: Bytes = self._leaders[voted].take(np.asarray(nearest, np.int32) - 1, mode="clip")
        classes[away > _SPREAD_M / self._window.cell_m] = UNLABELLED
        return classes

    def named(self, geometric: Bytes, details: Details, under: Bytes) -> Bytes:
        """The classes of (N,) voxels, given that of the ground `under` each."""
        labels = np.where(details["votes"] > 0, details["label"], np.uint8(UNLABELLED))
        lies = (geometric == GROUND) | (geometric == ROUGH_GROUND)
        labels = np.where(lies & (labels == UNLABELLED), under, labels)
        # What stands in the way is never called something that may be driven over.
        stands = (geometric == OBSTACLE) | (geometric == OVERHANG)
        denied = stands & self.legend.any_of(DRIVABLE, MUD, WATER)[labels]
        return np.where(denied | (labels == UNLABELLED), geometric, labels)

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
