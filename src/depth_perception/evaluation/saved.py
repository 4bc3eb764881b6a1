"""Somebody else's saved predictions, as the scorer takes them."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.arrays import Floats
from depth_perception.config import AUTO, Config
from depth_perception.errors import BadMessageError
from depth_perception.evaluation.depth_scores import Estimate
from depth_perception.evaluation.references import References
from depth_perception.geometry.poses import invert, pose
from depth_perception.recordings.annotation import Voxels
from depth_perception.recordings.datasets import unscenes3d
from depth_perception.recordings.predictions import Predictions
from depth_perception.semantics.class_set import SEMANTICKITTI, ClassSet
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.problems import Problems

_KITTI_CORNER_M, _KITTI_VOXEL_M = (0, -25.6, -2), 0.2
_KITTI_CROP = (352, 1216)  # The benchmark's: the bottom centre of an image a little larger


class SavedPredictions:
    def __init__(self, config: Config, references: References, problems: Problems) -> None:
        self._config, self._references, self._problems = config, references, problems
        evaluation, kitti = config.evaluation, ClassSet(SEMANTICKITTI)
        self._folder = Path(evaluation.predictions).expanduser()
        self._files = Predictions(self._folder, evaluation.prediction_units_per_m, kitti.indices)
        if references.bag_images:
            self._files.check_numbers(references.bag_images)
        grid = evaluation.prediction_grid
        self._grid = pose(np.eye(3), _KITTI_CORNER_M), _KITTI_VOXEL_M, kitti.names
        if grid == "unscenes3d" or (grid == AUTO and references.is_unscenes3d):
            corner = pose(np.eye(3), unscenes3d.VOXEL_CORNER_M)
            self._grid = corner, unscenes3d.VOXEL_M, unscenes3d.CLASS_NAMES
        self._missed: tuple[str, ...] = ()
        self.found = 0

    def of(self, frame: Frame) -> tuple[Estimate | None, Voxels | None]:
        names = self._references.classes.image_names(frame.picture.stamp_ns)
        prediction = self._files.read(names)
        estimate = voxels = None
        if prediction.depth_m is not None:
            # The camera that a pipeline's depth would have, so that the truth is the same.
            rgb = frame.picture.rgb()
            camera = frame.lens.rectify(rgb, self._config.depth.max_pixels).camera
            estimate = Estimate(camera, _uncropped(prediction.depth_m, *rgb.shape[:2]))
        if prediction.codes is not None:
            lidar_from_grid, voxel_m, class_names = self._grid
            camera_from_grid = self._camera_from_lidar(frame) @ lidar_from_grid
            voxels = Voxels(camera_from_grid, voxel_m, prediction.codes, class_names)
        if estimate or voxels:
            self.found += 1
        else:
            self._missed = self._missed or names
            self._problems.add("frame without a prediction", names[0])
        return estimate, voxels

    def why_none(self) -> str:
        names = " or ".join(dict.fromkeys(self._missed)) or "a frame that has truth"
        return f"no file in {self._folder} is named after a frame, such as {names}"

    def _camera_from_lidar(self, frame: Frame) -> Floats:
        if frame.lidar is None or not len(frame.lidar.rays_m):
            raise BadMessageError(
                "saved occupancy lies in the LiDAR's frame, and there is no sweep"
            )
        # A placed sweep does not keep the LiDAR's axes, but they are what turned its points.
        rays_m, points_m = frame.lidar.rays_m, frame.lidar.sweep.points_m
        turn = Rotation.align_vectors(rays_m.astype(float), points_m.astype(float))[0]
        return invert(frame.odom_from_camera) @ pose(turn.as_matrix(), frame.lidar.origin_m)


def _uncropped(depth_m: Floats, height: int, width: int) -> Floats:
    rows, columns = height - _KITTI_CROP[0], width - _KITTI_CROP[1]
    if depth_m.shape != _KITTI_CROP or not (0 <= rows < 32 and 0 <= columns < 32):
        return depth_m
    return np.pad(
        depth_m, ((rows, 0), (columns // 2, columns - columns // 2)), constant_values=np.nan
    )
