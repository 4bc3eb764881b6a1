"""Evidence and maps to and from messages."""

from typing import Any

import numpy as np

from depth_perception.mapping.evidence import Evidence, Vehicle
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.mapping.sight import COLUMNS, ROWS
from depth_perception.messages.depth import packed_rgb
from depth_perception.messages.labels import decode_label_view, label_view
from depth_perception.messages.standard import header, point, point_cloud, point_records
from depth_perception.messages.typestore import make
from depth_perception.semantics.classes import palette
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.motion import xyz


def evidence(item: Evidence) -> Any:
    return make(
        "depth_perception/Evidence",
        header=header(item.stamp_ns, item.frame),
        source=int(item.from_camera),
        sensor=item.sensor,
        epoch=item.epoch,
        checked_start=item.checked_start,
        needs_lidar=item.needs_lidar,
        vehicle_frame=item.vehicle.frame,
        vehicle_pose=item.vehicle.odom_from_base.ravel(),
        vehicle_twist=item.vehicle.twist,
        vehicle_unlinked=item.vehicle.unlinked,
        heading_rad=item.vehicle.heading_rad,
        origin=point(item.origin_m),
        rays_m=item.rays_m.ravel(),
        sigma_m=item.sigma_m,
        doubtful=item.doubtful.view(np.uint8),
        sight_m=item.sight_m.ravel(),
        view=[label_view(item.view)] if item.view else [],
    )


def decode_evidence(message: Any) -> Evidence:
    """The arrays are copies: a kernel would be compiled anew for one that is read-only."""
    pose, twist = np.array(message.vehicle_pose).reshape(4, 4), np.array(message.vehicle_twist)
    return Evidence(
        stamp_ns=stamp_ns(message.header),
        frame=message.header.frame_id,
        epoch=message.epoch,
        checked_start=message.checked_start,
        needs_lidar=message.needs_lidar,
        sensor=message.sensor,
        from_camera=message.source == message.CAMERA,
        vehicle=Vehicle(
            message.vehicle_frame, pose, message.heading_rad, twist, message.vehicle_unlinked
        ),
        origin_m=xyz(message.origin),
        rays_m=np.array(message.rays_m).reshape(-1, 3),
        sigma_m=np.array(message.sigma_m),
        doubtful=np.array(message.doubtful).view(bool),
        sight_m=np.array(message.sight_m).reshape(COLUMNS, ROWS),
        view=next(map(decode_label_view, message.view), None),
    )


def elevation_grid(grid: ElevationGrid) -> Any:
    data = np.stack(list(grid.layers.values()))
    head, origin = header(grid.stamp_ns, grid.frame), point(grid.origin_m)
    values = (head, origin, grid.cell_m, *data.shape[1:], list(grid.layers), data.ravel())
    return make("depth_perception/ElevationGrid", *values, grid.drift.ravel())


def decode_elevation(message: Any) -> ElevationGrid:
    data = np.asarray(message.data).reshape(-1, message.size_x, message.size_y)
    layers = dict(zip(message.layers, data, strict=True))
    head, origin_m, drift = message.header, xyz(message.origin), np.reshape(message.drift, (-1, 4))
    return ElevationGrid(stamp_ns(head), head.frame_id, origin_m, message.cell_m, layers, drift)


def elevation_points(grid: ElevationGrid) -> Any:
    return point_cloud(header(grid.stamp_ns, grid.frame), point_records(grid.points_m()))


def voxel_grid(grid: VoxelGrid) -> Any:
    head, origin = header(grid.stamp_ns, grid.frame), point(grid.origin_m)
    values = (head, origin, grid.voxel_m, *grid.voxels.shape, list(grid.class_names))
    return make("depth_perception/VoxelGrid", *values, grid.voxels.ravel())


def decode_voxels(message: Any) -> VoxelGrid:
    voxels = np.asarray(message.voxels).reshape(message.size_x, message.size_y, message.size_z)
    head, origin_m, names = message.header, xyz(message.origin), tuple(message.class_names)
    return VoxelGrid(stamp_ns(head), head.frame_id, origin_m, message.voxel_m, voxels, names)


def voxel_points(grid: VoxelGrid) -> Any:
    centres_m, classes = grid.occupied()
    rgb = packed_rgb(palette(grid.class_names))[classes]
    records = point_records(centres_m, rgb=rgb, label=classes.astype(np.uint32))
    return point_cloud(header(grid.stamp_ns, grid.frame), records)
