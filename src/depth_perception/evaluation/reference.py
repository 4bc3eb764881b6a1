"""What one image, and the maps of its moment, are scored against."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from depth_perception.arrays import Bytes, Floats
from depth_perception.evaluation.labelling.given_classes import GivenClasses
from depth_perception.evaluation.labelling.scans import Scan, heights_m, voxelise
from depth_perception.evaluation.truth import Truth
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import invert, pose, transform
from depth_perception.geometry.projection import Projection, project
from depth_perception.mapping.grids import FREE, UNKNOWN
from depth_perception.recordings.annotation import IGNORED, Annotation, Voxels, ground_points_m
from depth_perception.semantics.class_set import GEOMETRIC

_DENSE_SHARE = 0.9
_CELL_M, _CELLS = 0.1, 940  # Beyond the farthest band, whichever way the camera looks


@dataclass(frozen=True)
class Pixels:
    """True depth, in the image of `camera`."""

    camera: Camera
    points: Projection  # +Inf is sky
    classes: Bytes | None = None  # (N,) indices into `class_names`
    class_names: tuple[str, ...] = ()
    dense_m: Floats | None = None  # The whole image, if nearly every pixel is known


class Reference:
    """The withheld returns of the image's own sweep."""

    def __init__(self, truth: Truth, given: GivenClasses) -> None:
        self.frame, self._truth, self._given = truth.frame, truth, given

    def pixels(self, camera: Camera, max_m: float) -> Pixels | None:
        points, classes = self._truth.in_image(camera, max_m), self._classes
        of_points = None if classes is None else classes[points.index]
        return Pixels(camera, points, of_points, self._given.set.names)

    def ground_m(self) -> Floats | None:
        """(N, 3), in the camera's frame."""
        corner_m = (
            np.rint(self._scan.origin_m / _CELL_M) - (_CELLS // 2, _CELLS // 2, 0)
        ) * _CELL_M
        grid_from_odom, shape = pose(np.eye(3), -corner_m), (_CELLS, _CELLS)
        height_m = heights_m([self._scan], grid_from_odom, _CELL_M, shape, withheld=True)
        return ground_points_m(height_m, _CELL_M, corner_m, invert(self.frame.odom_from_camera))

    def voxels(self, like: Voxels) -> Voxels | None:
        """On the grid of `like`, if the truth has none of its own."""
        scan, names = self._scan, self._given.set.names
        if self._classes is None or len(self._given.set.unnamed) == len(names) - 1:
            names = GEOMETRIC
        else:
            scan = replace(scan, classes=self._classes)
        return replace(like, codes=self._traced(scan, like, withheld=True), class_names=names)

    def _traced(self, scan: Scan, grid: Voxels, *, withheld: bool) -> Bytes:
        grid_from_odom = invert(self.frame.odom_from_camera @ grid.camera_from_grid)
        return voxelise([scan], grid_from_odom, grid.voxel_m, grid.codes.shape, withheld=withheld)

    @cached_property
    def _classes(self) -> Bytes | None:
        return self._given.of_points(self.frame)

    @cached_property
    def _scan(self) -> Scan:
        assert self.frame.lidar
        return Scan.of(self.frame.lidar, self._truth.withheld, None)


class StoredReference(Reference):
    """Truth from files, which owes nothing to the returns that were given."""

    def __init__(self, truth: Truth, given: GivenClasses, load: Callable[[], Annotation]) -> None:
        super().__init__(truth, given)
        self._load = load

    @cached_property
    def _stored(self) -> Annotation:
        return self._load()

    def pixels(self, camera: Camera, max_m: float) -> Pixels | None:
        if (depth_m := self._stored.depth_m) is None:
            return None
        camera = camera.resized(*depth_m.shape[::-1])
        known = np.flatnonzero(~np.isnan(self._without_given(depth_m, camera)))
        row, column = np.divmod(known, camera.width)
        classes, names = self._stored.classes, self._stored.class_names
        if (from_file := self._given.of_pixels(self.frame)) is not None:
            resized = cv2.resize(from_file, depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST)
            classes, names = np.asarray(resized, np.uint8), self._given.set.names
        return Pixels(
            camera,
            Projection(known, column, row, depth_m.ravel()[known]),
            None if classes is None else classes.ravel()[known],
            names,
            depth_m if len(known) >= _DENSE_SHARE * depth_m.size else None,
        )

    def ground_m(self) -> Floats | None:
        return self._stored.ground_m

    def voxels(self, like: Voxels) -> Voxels | None:
        return self._stored.voxels

    def _without_given(self, depth_m: Floats, camera: Camera) -> Floats:
        return depth_m


class ExactReference(StoredReference):
    """The simulator's. It knows what is underground too, so only what a ray reaches is observed."""

    def voxels(self, like: Voxels) -> Voxels | None:
        if (exact := self._stored.voxels) is None or self.frame.lidar is None:
            return None
        unseen = np.where(exact.codes == FREE, np.uint8(UNKNOWN), np.uint8(IGNORED))
        seen = self._traced(self._scan, exact, withheld=False) != UNKNOWN
        return replace(exact, codes=np.where(seen, exact.codes, unseen))


class AccumulatedReference(StoredReference):
    """A data set's, stacked from every return. Whatever a given return falls in is left out."""

    def __init__(
        self,
        truth: Truth,
        given: GivenClasses,
        load: Callable[[], Annotation],
        given_m: tuple[Floats, ...],
    ) -> None:
        """`given_m` holds the (N, 3) given returns of the sweeps so far, in odom."""
        super().__init__(truth, given, load)
        self._given_m = given_m

    def ground_m(self) -> Floats | None:
        if (cells_m := self._stored.ground_m) is None or not len(cells_m):
            return None
        given_m = self._given_in(np.eye(4))
        hit = KDTree(cells_m).query(given_m, distance_upper_bound=3 * _CELL_M)[1]
        return np.delete(cells_m, hit[hit < len(cells_m)], axis=0)

    def voxels(self, like: Voxels) -> Voxels | None:
        if (stored := self._stored.voxels) is None:
            return None
        at = np.floor(self._given_in(invert(stored.camera_from_grid)) / stored.voxel_m).astype(int)
        codes = stored.codes.copy()
        codes[tuple(at[((at >= 0) & (at < codes.shape)).all(axis=1)].T)] = IGNORED
        return replace(stored, codes=codes)

    def _without_given(self, depth_m: Floats, camera: Camera) -> Floats:
        points = project(self.frame.lidar_points_m()[~self._truth.withheld], camera)
        given = np.zeros(depth_m.shape, np.uint8)
        given[points.row, points.column] = 1
        # Its makers may have rounded the other way.
        return np.where(cv2.dilate(given, np.ones((3, 3), np.uint8)), np.float32(np.nan), depth_m)

    def _given_in(self, frame_from_camera: Floats) -> Floats:
        points_m = np.concatenate([np.empty((0, 3)), *self._given_m])
        return transform(frame_from_camera @ invert(self.frame.odom_from_camera), points_m)
