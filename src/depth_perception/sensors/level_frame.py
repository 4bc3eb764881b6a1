"""A frame that rides on the vehicle and does not tilt, for planners that think in a plane."""

import numpy as np

from depth_perception.config import Config
from depth_perception.geometry.poses import from_rotation_vector, pose
from depth_perception.geometry.transforms import (
    SECOND_NS,
    NoTransformError,
    Transform,
    TransformBuffer,
)
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.topics import offset_ns

_PERIOD_NS = 3 * SECOND_NS // 100


class LevelFrame:
    """It follows /tf and not the sweeps, so that a controller's pose is no older for it."""

    def __init__(self, config: Config) -> None:
        self._base, self._upright = config.frames.base, config.frames.odom
        self._name, self._offset_ns = f"{self._base}_level", offset_ns("tf", config)
        self._tree = TransformBuffer()
        self._last_ns = 0

    def take_pose(self, vehicle: Pose) -> None:
        self._upright = vehicle.link.parent

    def is_own(self, link: Transform) -> bool:
        return (link.parent, link.child, link.static) == (self._base, self._name, False)

    def follow(self, link: Transform) -> Transform | None:
        """Take a link of somebody else's, and give ours if it is due, on the clock of /tf."""
        tree, stamp_ns = self._tree, link.stamp_ns
        tree.add(link)
        if link.static or link.child != tree.body(self._base)[0] or self._name in tree:
            return None
        if 0 <= stamp_ns - self._last_ns < _PERIOD_NS:
            return None
        try:
            tilted = tree.lookup(self._upright, self._base, stamp_ns)[:3, :3]
        except NoTransformError:
            return None
        self._last_ns = stamp_ns
        level = from_rotation_vector(np.array([0, 0, np.arctan2(tilted[1, 0], tilted[0, 0])]))
        return Transform(stamp_ns - self._offset_ns, self._base, self._name, pose(tilted.T @ level))
