"""Elevation and occupancy against truth, at moments that every way of running shares."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.evaluation.metrics.elevation import ElevationErrors
from depth_perception.evaluation.metrics.occupancy import Confusion, resampled
from depth_perception.evaluation.metrics.series import FrameTable, margin
from depth_perception.evaluation.reference import Reference
from depth_perception.evaluation.reporting import pictures
from depth_perception.geometry.poses import invert, pose, transform
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.recordings.annotation import Voxels
from depth_perception.semantics.class_set import ClassSet

Grid = TypeVar("Grid", ElevationGrid, VoxelGrid)
_LATEST_NS = SECOND_NS // 2
_MOST_WAITING, _MOST_POSES = 12, 200


class Moments(Generic[Grid]):
    """Picks for an image the first map stamp that is not before it, and the last map with that.

    Nodes publish after each piece of evidence, and the offline pipeline less often. Both publish
    that map.
    """

    def __init__(self) -> None:
        self.wanted_ns: list[int] = []
        self.picked: dict[int, Grid] = {}  # By the image's stamp
        self._latest: Grid | None = None

    def awaits(self, stamp_ns: int) -> bool:
        return stamp_ns in self.wanted_ns or stamp_ns in self.picked

    def add(self, grid: Grid | None) -> None:
        """None ends a recording."""
        latest, self._latest = self._latest, grid
        if latest and (grid is None or grid.stamp_ns != latest.stamp_ns):
            due = [ns for ns in self.wanted_ns if 0 <= latest.stamp_ns - ns <= _LATEST_NS]
            self.picked |= dict.fromkeys(due, latest)
            self.wanted_ns = [ns for ns in self.wanted_ns if ns not in due][-_MOST_POSES:]
            keep_last(self.picked, _MOST_WAITING)


class MapScores:
    def __init__(self, classes: ClassSet, table: FrameTable) -> None:
        self._table = table
        self._ground, self._space = Moments[ElevationGrid](), Moments[VoxelGrid]()
        self._wanted: dict[int, Reference | None] = {}
        self._poses: dict[int, Transform] = {}
        self._errors, self._confusion = ElevationErrors(), Confusion(classes)
        self._shown_ground: tuple[int, ElevationGrid, Floats, Floats] | None = None
        self._shown_space: tuple[int, Voxels, Bytes, tuple[str, ...]] | None = None

    def want(self, stamp_ns: int) -> None:
        """Score the maps at this image. It is said before the pipeline gets the image."""
        self._wanted[stamp_ns] = None
        keep_last(self._wanted, 4 * _MOST_WAITING)
        for moments in (self._ground, self._space):
            moments.wanted_ns.append(stamp_ns)

    def add(self, item: ElevationGrid | VoxelGrid | Transform | Reference | None) -> None:
        """A map, the pose that the pipeline gave the vehicle, truth, or the end of a recording."""
        if isinstance(item, Transform) and not item.static:
            self._poses[item.stamp_ns] = item
            keep_last(self._poses, _MOST_POSES)
        elif isinstance(item, Reference) and item.frame.picture.stamp_ns in self._wanted:
            self._wanted[item.frame.picture.stamp_ns] = item
        if item is None or isinstance(item, ElevationGrid):
            self._ground.add(item)
        if item is None or isinstance(item, VoxelGrid):
            self._space.add(item)
        self._score(self._ground, self._score_ground)
        self._score(self._space, self._score_space)

    def add_voxels(self, predicted: Voxels, reference: Reference) -> None:
        if true := reference.voxels(predicted):
            stamp_ns, codes = reference.frame.picture.stamp_ns, resampled(predicted, true)
            iou = self._confusion.add(true, codes, predicted.class_names)
            self._table.add(stamp_ns, "occupancy", {"iou": iou})
            self._shown_space = stamp_ns, true, codes, predicted.class_names

    def summary(self, manners: tuple[str, ...]) -> dict[str, Any]:
        groups = {
            "elevation": self._errors.summary(),
            "occupancy": self._confusion.summary(manners),
        }
        for group, scores in groups.items():
            if scores:
                series = self._table.group(group)
                scores["margin_95"] = {name: margin(values) for name, values in series.items()}
        return groups

    def figures(self, name_of: Callable[[int], str]) -> list[pictures.Figure]:
        figures = []
        if ground := self._shown_ground:
            title = f"Elevation from above, at {name_of(ground[0])}"
            figures.append(pictures.Figure(title=title, panels=pictures.ground_panels(*ground[1:])))
        if space := self._shown_space:
            title = f"Occupancy from above, at {name_of(space[0])}"
            common = self._confusion.classes.common(space[1].class_names, space[3])
            panels = pictures.space_panels(*space[1:], *common)
            figures.append(pictures.Figure(title=title, panels=panels))
        return figures

    def _score(
        self, moments: Moments[Grid], score: Callable[[Grid, Reference, Floats], None]
    ) -> None:
        for stamp_ns in list(moments.picked):
            reference = self._wanted.get(stamp_ns)
            if reference and (map_from_camera := self._map_from_camera(reference)) is not None:
                score(moments.picked.pop(stamp_ns), reference, map_from_camera)
                if not (self._ground.awaits(stamp_ns) or self._space.awaits(stamp_ns)):
                    del self._wanted[stamp_ns]

    def _map_from_camera(self, reference: Reference) -> Floats | None:
        """The pipeline's odometry and the truth's drift apart, but both place the same vehicle."""
        frame = reference.frame
        for true in (frame.pose.link, *([frame.lidar.pose.link] if frame.lidar else [])):
            if own := self._poses.get(true.stamp_ns):
                return (
                    own.parent_from_child @ invert(true.parent_from_child) @ frame.odom_from_camera
                )
        return None

    def _score_ground(
        self, grid: ElevationGrid, reference: Reference, map_from_camera: Floats
    ) -> None:
        if (true_m := reference.ground_m()) is None:
            return
        stamp_ns, true_m = reference.frame.picture.stamp_ns, transform(map_from_camera, true_m)
        error_m = grid.height_at(true_m[:, :2]) - true_m[:, 2]
        heading_rad = np.arctan2(map_from_camera[1, 2], map_from_camera[0, 2])
        x_m, y_m = (true_m - map_from_camera[:3, 3])[:, :2].T
        place_m = (x_m + 1j * y_m) * np.exp(-1j * heading_rad)
        headline = self._errors.add(error_m, place_m.real, place_m.imag)
        self._table.add(stamp_ns, "elevation", headline)
        self._shown_ground = stamp_ns, grid, true_m, map_from_camera[:3, 3]

    def _score_space(self, grid: VoxelGrid, reference: Reference, map_from_camera: Floats) -> None:
        camera_from_grid = invert(map_from_camera) @ pose(np.eye(3), grid.origin_m)
        self.add_voxels(
            Voxels(camera_from_grid, grid.voxel_m, grid.voxels, grid.class_names), reference
        )


def keep_last(waiting: dict[int, Any], count: int) -> None:
    for stamp_ns in list(waiting)[:-count]:
        del waiting[stamp_ns]
