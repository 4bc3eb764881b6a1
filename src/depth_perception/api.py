"""The names that programs may rely on; docs/python.md shows them in use."""

from depth_perception.config import Config, load_config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.offline import score_bag
from depth_perception.evaluation.report import read_results, write_report
from depth_perception.evaluation.score import Score
from depth_perception.geometry.camera import Camera
from depth_perception.mapping.grids import FREE, OCCUPIED, UNKNOWN, ElevationGrid, VoxelGrid
from depth_perception.mapping.hazards import Hazards
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.arrays import ArrayRig
from depth_perception.recordings.labels import Labels
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.snapshot import load_snapshot, save_snapshot
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.ego_motion import Pose
from depth_perception.tuning import tune_process

__all__ = [
    "FREE",
    "OCCUPIED",
    "UNKNOWN",
    "ArrayRig",
    "Bag",
    "Camera",
    "Config",
    "DepthMap",
    "ElevationGrid",
    "Hazards",
    "LabelMap",
    "Labels",
    "PerceptionError",
    "Pipeline",
    "Pose",
    "Score",
    "VoxelGrid",
    "load_config",
    "load_snapshot",
    "read_results",
    "save_snapshot",
    "score_bag",
    "tune_process",
    "write_report",
]
