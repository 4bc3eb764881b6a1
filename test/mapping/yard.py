"""Boxes on a plane, seen by exact sensors from a vehicle that drives along x."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, pose
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.label_view import LabelView
from depth_perception.mapping.speed import Adviser
from depth_perception.pipeline import Pipeline
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.labels import Segmented
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame, PlacedSweep

SENSOR_M = np.array([2.0, 0, 2])
CAMERA = Camera(240, 160, 150, 150, 119.5, 79.5)
SMALL = {
    "elevation": {"size_m": 32, "ahead_m": 10},
    "occupancy": {"size_m": 32, "ahead_m": 10, "height_m": 12},
}
_AZIMUTH, _ELEVATION = np.radians(np.meshgrid(np.arange(-60, 60, 0.3), np.linspace(-35, 20, 80)))
BEAMS = Rotation.from_euler("yz", np.c_[-_ELEVATION.ravel(), _AZIMUTH.ravel()]).apply([1, 0, 0])


def box(x, y, z):
    return np.transpose([x, y, z]).astype(float)


class Yard:
    """The ground is z = grade * x. Nothing returns from it between the two x of `void`."""

    def __init__(self, *boxes, grade=0.0, void=(0, 0), shift_m=(0, 0, 0), settings=None):
        self.boxes, self.grade, self.void = list(boxes), grade, void
        self.config = Config().updated(SMALL).updated(settings or {})
        self.pipeline, self.shift_m = Pipeline(self.config), np.array(shift_m, float)
        self.x_m = self.speed_mps = self.turn_rad_s = self.stamp_ns = 0
        self.error = np.eye(4)  # Of the odometry, in the vehicle's frame

    @property
    def base(self):
        tilt = Rotation.from_euler("y", -np.arctan(self.grade)).as_matrix()
        return pose(tilt, (self.x_m, 0, self.grade * self.x_m))

    def ranges_m(self, beams):
        start = self.base[:3] @ [*SENSOR_M, 1]
        ways = beams @ self.base[:3, :3].T + 1e-12
        ground = (self.grade * start[0] - start[2]) / (ways[:, 2] - self.grade * ways[:, 0])
        x_m = start[0] + ground * ways[:, 0]
        ranges = np.where(
            (ground > 0) & ~((self.void[0] < x_m) & (x_m < self.void[1])), ground, np.inf
        )
        for corners in self.boxes:
            near, far = np.sort((corners[:, None] - start) / ways, axis=0)
            enter = near.max(axis=1)
            ranges = np.where(
                (enter > 0) & (enter < far.min(axis=1)), np.minimum(ranges, enter), ranges
            )
        return ranges

    def pose(self):
        told = pose(np.eye(3), self.shift_m) @ self.base @ self.error
        twist = np.array([self.speed_mps, 0, 0, 0, 0, self.turn_rad_s], float)
        return Pose(Transform(self.stamp_ns, "odom", "base_link", told), "tf", 1, 0.0, twist, None)

    def placed(self, extra_m=()):
        """`extra_m` are lone, weak returns, from the sensor."""
        ranges = self.ranges_m(BEAMS)
        hit = ranges < 60
        points = np.vstack([BEAMS[hit] * ranges[hit, None], *extra_m]).astype("f4")
        sweep = Sweep(self.stamp_ns, "lidar", points, airborne=np.arange(len(points)) >= hit.sum())
        told = self.pose().link.parent_from_child
        rays = (points @ told[:3, :3].T).astype("f4")
        return PlacedSweep(sweep, self.pose(), told[:3] @ [*SENSOR_M, 1], rays)

    def sweep(self, extra_m=()):
        return self.pipeline.witness.sweep(self.placed(extra_m))

    def image(self, scale=1.0, error=0.02):
        return self.pipeline.witness.image(*self.depth(scale, error))

    def view(self, labels, *names):
        """`labels` covers the camera's image, at any size."""
        depth, frame = self.depth()
        image = RectifiedImage(depth.rgb, CAMERA)
        segmented = Segmented.of(frame, image, np.array(labels, np.uint8), Legend.of(names))
        return LabelView.of(segmented, depth)

    def depth(self, scale=1.0, error=0.02):
        v, u = np.indices((CAMERA.height, CAMERA.width)).reshape(2, -1)
        beams = CAMERA.back_project(u, v, np.ones(len(u))) @ BODY_FROM_OPTICAL[:3, :3].T
        depth_m = (scale * self.ranges_m(beams)).reshape(CAMERA.height, -1).astype("f4")
        rgb = np.zeros((*depth_m.shape, 3), np.uint8)
        depth = DepthMap(self.stamp_ns, "eye", CAMERA, rgb, depth_m, error * depth_m, None, None)
        camera = self.pose().link.parent_from_child @ pose(np.eye(3), SENSOR_M) @ BODY_FROM_OPTICAL
        picture = SimpleNamespace(stamp_ns=self.stamp_ns, frame="eye")
        return depth, Frame(picture, None, self.pose(), camera, None)

    def map(self, *evidence):
        self.ground = self.pipeline.map_ground(evidence)
        self.space, self.hazards = self.pipeline.map_space(evidence, self.ground)
        self.stamp_ns += 10**8
        return self

    def drive(self, sweeps, step_m=0.0):
        for _ in range(sweeps):
            self.x_m += step_m
            self.map(self.sweep())
        return self

    def layer(self, name, *places):
        return self.ground.sample(self.ground.layers[name], np.array(places, float))

    def cost(self, *places):
        return self.ground.sample(self.hazards.costs, np.array(places, float))

    def voxel(self, *place):
        value = int(self.space.at(np.array(place)))
        return ("unknown", "free", *self.space.class_names)[value]

    def advice(self, path_m=None, **motion):
        vehicle = replace(self.hazards.vehicle, **motion)
        adviser = Adviser(self.config)
        adviser.add(replace(self.hazards, vehicle=vehicle), 0)
        return adviser.advise(0, 0, path_m)
