"""The published topics: the one table behind the nodes, `run` and the reference page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

from depth_perception import NAMESPACE as NAMESPACE
from depth_perception.config import NONE
from depth_perception.depth.depth_map import DepthMap
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.evidence import Evidence
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.speed import SpeedAdvice
from depth_perception.messages import depth, labels, maps, planner, standard
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.ego_motion import Pose


@dataclass(frozen=True)
class Output:
    topic: str  # Within the nodes' namespace, unless it starts with a slash
    type: str
    encode: Callable[[Any], Any | None]  # None: this result has nothing for the topic
    meaning: str
    latched: bool = False
    optional: bool = False  # It goes out only where its message package is installed.


@cache
def _installed(package: str) -> bool:
    return find_spec(package) is not None


def available(kind: type) -> tuple[Output, ...]:
    """The outputs of a kind of result that this machine can send."""
    return tuple(o for o in OUTPUTS[kind] if not o.optional or _installed(o.type.partition("/")[0]))


def _odometry(pose: Pose) -> Any | None:
    return None if pose.source == NONE or pose.fault else standard.odometry(pose.link, pose.twist)


def _tf(pose: Pose) -> Any | None:
    return pose.broadcast and standard.transforms([pose.broadcast])


_IMAGE, _CLOUD = "sensor_msgs/msg/Image", "sensor_msgs/msg/PointCloud2"

OUTPUTS: dict[type, tuple[Output, ...]] = {
    Pose: (
        Output("odometry", "nav_msgs/msg/Odometry", _odometry, "The pose in use"),
        Output(
            "/tf",
            "tf2_msgs/msg/TFMessage",
            _tf,
            "That pose, if nobody else provides it; live, also `base_link_level`, without its tilt",
        ),
    ),
    Transform: (
        Output(
            "/tf_static",
            "tf2_msgs/msg/TFMessage",
            lambda link: standard.transforms([link]),
            "The camera's optical frame, if its images name one with x forward",
            latched=True,
        ),
    ),
    DepthMap: (
        Output("depth/image_rect", _IMAGE, depth.image, "32FC1, m along z; NaN unknown, +Inf sky"),
        Output(
            "depth/camera_info",
            "sensor_msgs/msg/CameraInfo",
            depth.camera_info,
            "Of the depth image, which may be smaller than the camera's",
        ),
        Output("depth/sigma", _IMAGE, depth.sigma, "32FC1, one standard deviation in m"),
        Output("depth/prior", _IMAGE, depth.prior, "32FC1, the bare network's inverse depth"),
        Output("depth/points", _CLOUD, depth.points, "Every second pixel, with `rgb`"),
        Output("depth/preview", _IMAGE, depth.preview, "rgb8, from red at 2 m to blue at 80 m"),
        Output(
            "depth/status",
            "depth_perception/msg/DepthStatus",
            depth.status,
            "Model, back end, source of scale, fit residual, latency",
        ),
    ),
    LabelMap: (
        Output("semantics/labels", _IMAGE, labels.image, "mono8, aligned with depth; 255 no label"),
        Output(
            "semantics/classes",
            "depth_perception/msg/ClassNames",
            labels.class_names,
            "The name, kind and colour of each label",
            latched=True,
        ),
        Output("semantics/preview", _IMAGE, labels.preview, "rgb8, in the voxels' colours"),
    ),
    Evidence: (
        Output(
            "evidence",
            "depth_perception/msg/Evidence",
            maps.evidence,
            "Placed sweeps and depth, for the map nodes; `run` leaves it out",
        ),
    ),
    ElevationGrid: (
        Output(
            "elevation/grid",
            "depth_perception/msg/ElevationGrid",
            maps.elevation_grid,
            "The layers of the ground",
            latched=True,
        ),
        Output("elevation/points", _CLOUD, maps.elevation_points, "Cell centres", latched=True),
        Output(
            "elevation/grid_map",
            "grid_map_msgs/msg/GridMap",
            planner.grid_map,
            "The same layers, with `height` named `elevation`",
            latched=True,
            optional=True,
        ),
    ),
    VoxelGrid: (
        Output(
            "occupancy/grid",
            "depth_perception/msg/VoxelGrid",
            maps.voxel_grid,
            "Unknown, free, or occupied with a class",
            latched=True,
        ),
        Output(
            "occupancy/points",
            _CLOUD,
            maps.voxel_points,
            "Centres of occupied voxels, with `rgb` and `label`",
            latched=True,
        ),
    ),
    Hazards: (
        Output(
            "elevation/costmap",
            "nav_msgs/msg/OccupancyGrid",
            planner.costmap,
            "-1 unseen, 0 to 90 drivable, 100 a hazard",
            latched=True,
        ),
        Output("obstacles", _CLOUD, planner.obstacles, "What Nav2 is to mark; in the base frame"),
        Output("clearing", _CLOUD, planner.clearing, "Ends of the rays that it may clear along"),
    ),
    SpeedAdvice: (
        Output(
            "speed_advice",
            "depth_perception/msg/SpeedAdvice",
            planner.speed_advice,
            "Speed, reason and a stop flag, at 10 Hz",
        ),
        Output(
            "speed_limit",
            "nav2_msgs/msg/SpeedLimit",
            planner.speed_limit,
            "The same as a percentage of the top speed; never 0",
            optional=True,
        ),
    ),
}
