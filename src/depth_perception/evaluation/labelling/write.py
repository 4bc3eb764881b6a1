"""`label`: a recording's stacks as files."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats
from depth_perception.config import Config
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.evaluation.labelling.dense_depth import dense_depth
from depth_perception.evaluation.labelling.scans import heights_m, voxelise
from depth_perception.evaluation.labelling.stack import Stack, Stacker
from depth_perception.evaluation.sources import Source
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, invert, pose
from depth_perception.geometry.projection import project
from depth_perception.mapping.grids import OCCUPIED
from depth_perception.recordings.annotation import IGNORED
from depth_perception.recordings.datasets import unscenes3d
from depth_perception.recordings.datasets.shots import Sensors
from depth_perception.recordings.labels import FrameLabels, LabelWriter
from depth_perception.recordings.offline import OnProgress

_Job = tuple[Stack, RectifiedImage, Future[FrameLabels]]
_MOST_THREADS = 4  # More would wait for the one that stacks and writes.
# UnScenes3D has no general classes. These stand in for what has no class of its own there.
_STAND_INS = {
    "road": "driveable",
    "drivable ground": "driveable",
    "ground": "terrain",
    "mud": "muddy",
    "person": "pedestrian",
    "vehicle": "machinery",
    "obstacle": "barrier",
}


@dataclass(frozen=True)
class Labelled:
    frames: int
    density: float  # Pixels with a depth, for each one that a single sweep gives
    problems: list[str]


def write_labels(
    source: Source, config: Config, folder: Path, on_progress: OnProgress, *, export: bool = False
) -> Labelled:
    """Fill the empty `folder`. With `export`, it gets a subfolder in UnScenes3D's layout too."""
    if not {"image", "lidar"} <= set(source.inputs):
        raise PerceptionError(f"{source.path} needs both camera images and LiDAR sweeps for labels")
    stacker, writer = Stacker(source, config), LabelWriter(folder)
    exporter = unscenes3d.Writer(folder / "unscenes3d") if export else None
    frames = stacked = single = 0
    for stack, image, coming in _begun(stacker, config):
        labels = coming.result()
        writer.add(labels, image.rgb)
        if exporter:
            _export(exporter, stack, labels, image.rgb, _unscenes_ids(stacker), config)
        alone = project(stack.frame.lidar_points_m(), image.camera)
        single += len(np.unique(alone.row * image.camera.width + alone.column))
        stacked += int(np.isfinite(labels.depth_m).sum())
        frames += 1
        on_progress(frames, source.count("image"))
    problems = stacker.problems.summary()
    if not single:
        cause = (
            "; ".join(problems) or "no LiDAR return falls inside the image; check the transforms"
        )
        raise PerceptionError(f"nothing in {source.path} could be labelled: {cause}")
    writer.finish(source.path, config.evaluation.anchor_every, stacker.class_names)
    if exporter:
        exporter.finish()
    return Labelled(frames, stacked / single, problems + stacker.classes.problems())


def _begun(stacker: Stacker, config: Config) -> Iterator[_Job]:
    """In order, while threads work on the next few."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    jobs: deque[_Job] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for stack in stacker:
            try:
                image = stack.frame.lens.rectify(stack.frame.picture.rgb(), config.depth.max_pixels)
            except BadMessageError as error:
                stacker.problems.add("image dropped", error)
                continue
            jobs.append((stack, image, pool.submit(frame_labels, stack, image.camera, config)))
            if len(jobs) > threads:
                yield jobs.popleft()
        yield from jobs


def frame_labels(stack: Stack, camera: Camera, config: Config) -> FrameLabels:
    """Over the configured grids, placed as the maps place them."""
    frame, ground, space = stack.frame, config.elevation, config.occupancy
    scans, heading_rad = [stack.own, *stack.others], frame.pose.heading_rad

    def window(cell_m: float, size_m: tuple[float, ...], ahead_m: float) -> tuple[Floats, Floats]:
        ahead = np.array([np.cos(heading_rad), np.sin(heading_rad), 0])
        centre = np.rint((frame.pose.link.parent_from_child[:3, 3] + ahead_m * ahead) / cell_m)
        cells = np.rint(np.array(size_m) / cell_m)
        return (centre - cells // 2) * cell_m, cells

    corner_m, cells = window(ground.cell_m, (ground.size_m, ground.size_m, 0), ground.ahead_m)
    origin_m, voxels = window(
        space.voxel_m, (space.size_m, space.size_m, space.height_m), space.ahead_m
    )
    on_cells = (pose(np.eye(3), -corner_m), ground.cell_m, tuple(map(int, cells[:2])))
    in_voxels = (pose(np.eye(3), -origin_m), space.voxel_m, tuple(map(int, voxels)))
    return FrameLabels(
        frame.picture.stamp_ns,
        camera,
        frame.odom_from_camera,
        *dense_depth(stack, camera),
        corner_m,
        ground.cell_m,
        heights_m(scans, *on_cells, withheld=False),
        heights_m(scans, *on_cells, withheld=True),
        origin_m,
        space.voxel_m,
        voxelise(scans, *in_voxels, withheld=False),
        voxelise(scans, *in_voxels, withheld=True),
    )


def _unscenes_ids(stacker: Stacker) -> Bytes:
    """By voxel code."""
    theirs = unscenes3d.CLASS_NAMES
    ids = np.full(256, IGNORED, np.uint8)
    for index, name in enumerate(stacker.class_names):
        kinds = (_STAND_INS.get(kind, kind) for kind in stacker.classes.set.lineage(name))
        ids[OCCUPIED + index] = next((theirs.index(kind) for kind in kinds if kind in theirs), 0)
    return ids


def _export(
    writer: unscenes3d.Writer,
    stack: Stack,
    labels: FrameLabels,
    rgb: Bytes,
    ids: Bytes,
    config: Config,
) -> None:
    """Its grids lie along the LiDAR's axes, so the LiDAR is turned to face forwards."""
    frame, scans = stack.frame, [stack.own, *stack.others]
    odom_from_body = frame.pose.link.parent_from_child
    if frame.pose.link.child != config.frames.base:
        odom_from_body = frame.odom_from_camera @ invert(BODY_FROM_OPTICAL)
    lidar_from_odom = invert(pose(odom_from_body[:3, :3], stack.own.origin_m))
    sensors = Sensors(
        labels.camera,
        invert(odom_from_body) @ frame.odom_from_camera,
        invert(lidar_from_odom @ odom_from_body),
        stack.own.rays_in(lidar_from_odom)[1],
        odom_from_body=odom_from_body,
    )
    cells_from_odom, voxels_from_odom = (
        pose(np.eye(3), -corner_m) @ lidar_from_odom
        for corner_m in (unscenes3d.CELL_CORNER_M, unscenes3d.VOXEL_CORNER_M)
    )
    ground_m = heights_m(
        scans, cells_from_odom, unscenes3d.CELL_M, unscenes3d.CELLS, withheld=False
    )
    codes = voxelise(scans, voxels_from_odom, unscenes3d.VOXEL_M, unscenes3d.VOXELS, withheld=False)
    writer.add(
        frame.pose.epoch, labels.stamp_ns, rgb, sensors, labels.depth_m, ground_m, ids[codes]
    )
