"""Clouds that were sent in another frame go back to the LiDAR's, where their rays start."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import Config, words
from depth_perception.geometry.poses import transform
from depth_perception.geometry.transforms import TransformBuffer
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.headers import frame_name
from depth_perception.sensors.problems import Problems

_LIDAR_NAME = re.compile(
    r"lidar|laser|velo|livox|ouster|os\d?_|hesai|pandar|luminar|mid\d", re.IGNORECASE
)


class Origins:
    def __init__(self, config: Config, transforms: TransformBuffer, problems: Problems) -> None:
        self._config, self._transforms, self._problems = config, transforms, problems
        self._given = dict(enumerate(map(frame_name, words(config.frames.lidar))))
        self._topics = dict(enumerate(config.topics.lidars))
        self.camera: str | None = None
        self.odometry: tuple[str, str] = "", ""  # The parent and child on the Odometry topic

    def carrier(self, frame: str) -> str:
        """The frame of a cloud if it rides on the vehicle, and else one that does."""
        tree, frames = self._transforms, self._config.frames
        known = (each for each in (frames.base, self.odometry[1]) if each in tree)
        vehicle = next(known, self.camera or frames.base)
        moves_in = tree.body(vehicle)[1]
        around = (
            [f for f in tree.ancestors(moves_in) if not f.startswith("base_")] if moves_in else []
        )
        return vehicle if frame and frame in (*around, frames.odom, self.odometry[0]) else frame

    def at_lidar(self, sweep: Sweep, carrier: str, carrier_from_cloud: Floats) -> Sweep:
        frame = self._given.get(sweep.unit, carrier)
        of_vehicle = frame in (self._config.frames.base, "base_link", "base_footprint")
        moved = of_vehicle or carrier != sweep.frame
        if moved and sweep.unit not in self._given and not _LIDAR_NAME.search(frame):
            frame = self._likeliest(sweep, carrier)
        if frame == sweep.frame:
            return sweep
        moving = self._transforms.lookup(frame, carrier, sweep.stamp_ns) @ carrier_from_cloud
        points_m = transform(moving, sweep.points_m.astype(np.float64))
        return replace(sweep, frame=frame, points_m=points_m, sent_m=sweep.points_m)

    def without_body(self, sweep: Sweep) -> Sweep:
        """For LiDAR odometry, to which the body is a landmark that never moves."""
        base, body = self._config.frames.base, self._config.vehicle
        if not self._transforms.connected(base, sweep.frame):
            return sweep
        base_from_lidar = self._transforms.lookup(base, sweep.frame, sweep.stamp_ns)
        points_m, (least_m, most_m) = (
            transform(base_from_lidar, sweep.points_m),
            np.transpose(body.box_m),
        )
        return sweep.select(((points_m <= least_m) | (points_m >= most_m)).any(axis=1))

    def _likeliest(self, sweep: Sweep, carrier: str) -> str:
        """Named like a LiDAR, then like the topic, then the highest."""
        tree, topic = self._transforms, self._topics.get(sweep.unit, "")
        mounted = tree.fixed_to(carrier)
        named = [frame for frame in mounted if _LIDAR_NAME.search(frame)]

        def rank(frame: str) -> tuple[float, float, str]:
            shared = set(re.split("[/_]", frame)) & set(re.split("[/_]", topic))
            likeness = len(shared) + SequenceMatcher(None, frame, topic).ratio() if named else 0
            return likeness, tree.lookup(carrier, frame, sweep.stamp_ns)[2, 3], frame

        frame = max(named or mounted, key=rank)
        self._problems.notice(
            f"LiDAR {sweep.unit + 1} is placed by a guess",
            f"its cloud is in '{sweep.frame}', so its rays start at '{frame}'; "
            "frames.lidar names another frame",
        )
        return frame
