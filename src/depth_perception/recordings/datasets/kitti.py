"""KITTI's raw drives, and its depth benchmark."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.arrays import Floats, Integers
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, invert, pose, transform
from depth_perception.recordings.annotation import Annotation
from depth_perception.recordings.array_files import listed, read_depth_m, read_matrices, reading
from depth_perception.recordings.datasets.shots import (
    Clip,
    Sensors,
    Shot,
    read_points_m,
    split_projection,
)

_UNITS_PER_M = 256
_BASE_FROM_IMU = pose(np.eye(3), (0, 0, 0.93))
_EARTH_M = 6378137.0
_FRAME_S = 0.1036  # The cameras are triggered by the LiDAR, which turns a little under 10 Hz.


def raw(folder: Path) -> list[Clip]:
    if not (folder / "image_02" / "data").is_dir():
        return []
    return [_drive(folder, dict.fromkeys(listed(folder / "image_02" / "data", (".png", ".jpg"))))]


def depth(folder: Path) -> list[Clip]:
    if (folder / "groundtruth_depth").is_dir():
        return [_selection(folder)]
    truths = listed(folder / "proj_depth" / "groundtruth" / "image_02", (".png",))
    if not truths:
        return []
    drive = _raw_drive(folder)
    return [_drive(drive, {drive / "image_02" / "data" / truth.name: truth for truth in truths})]


def _raw_drive(annotated: Path) -> Path:
    """The benchmark has no images of its own."""
    wanted = f"{annotated.name[:10]}/{annotated.name}"
    for above in annotated.parents[:3]:
        for drive in (above / wanted, *sorted(above.glob(f"*/{wanted}"))):
            if (drive / "image_02").is_dir():
                return drive
    raise PerceptionError(
        f"{annotated} needs the raw drive {wanted}; put or link KITTI raw beside the depth folder"
    )


def _drive(folder: Path, truths: dict[Path, Path | None]) -> Clip:
    oxts = listed(folder / "oxts" / "data", (".txt",))
    start = oxts[0] if oxts else None
    shots = [
        Shot(
            image,
            int(image.stem) * _FRAME_S,
            partial(_sensors, folder, image.stem, start),
            partial(_annotation, truth) if truth else None,
        )
        for image, truth in truths.items()
        if image.stem.isdecimal()
    ]
    has_lidar = (folder / "velodyne_points" / "data").is_dir()
    reads = (folder, *sorted(folder.parent.glob("calib_*.txt")))
    return Clip(folder.name, shots, has_lidar, bool(oxts), body_on_ground=True, reads=reads)


def _sensors(drive: Path, stem: str, start: Path | None, width: int, height: int) -> Sensors:
    projection, rectified_from_first = read_matrices(
        drive.parent / "calib_cam_to_cam.txt", "P_rect_02", "R_rect_00"
    )
    first_from_lidar, lidar_from_imu = (
        shift @ turn
        for name in ("calib_velo_to_cam.txt", "calib_imu_to_velo.txt")
        for turn, shift in [read_matrices(drive.parent / name, "R", "T")]
    )
    camera, camera_from_rectified = split_projection(projection, width, height)
    camera_from_lidar = camera_from_rectified @ rectified_from_first @ first_from_lidar
    base_from_lidar = _BASE_FROM_IMU @ invert(lidar_from_imu)
    sweep = drive / "velodyne_points" / "data" / f"{stem}.bin"
    points_m = read_points_m(sweep) if sweep.exists() else None
    return Sensors(
        camera,
        base_from_lidar @ invert(camera_from_lidar),
        base_from_lidar,
        points_m,
        None if points_m is None else _rings(points_m),
        _odom_from_base(start.with_stem(stem), start) if start else None,
    )


def _rings(points_m: Floats) -> Integers:
    """Points are stored ring by ring from the top, each turning left from straight ahead."""
    azimuth_rad = np.unwrap(np.arctan2(points_m[:, 1], points_m[:, 0]) - np.pi, period=2 * np.pi)
    # A ring that meets only sky leaves a gap of over half a turn, which looks like a step back.
    steps_rad = np.diff(azimuth_rad, prepend=azimuth_rad[:1])
    turned_rad = np.cumsum(np.where(steps_rad < -0.3, steps_rad + 2 * np.pi, steps_rad))
    first_rad = np.arctan2(points_m[:1, 1], points_m[:1, 0]) % (2 * np.pi)
    return np.maximum.accumulate((first_rad + turned_rad) // (2 * np.pi)).astype(np.uint16)


def _odom_from_base(path: Path, start: Path) -> Floats:
    """East, north and up from the drive's start."""
    with reading(path):
        now, first = (np.array(file.read_text().split()[:6], float) for file in (path, start))
        north_m, east_m = np.radians(now[:2] - first[:2]) * _EARTH_M
        place_m = (east_m * np.cos(np.radians(first[0])), north_m, now[2] - first[2])
        odom_from_imu = pose(Rotation.from_euler("xyz", now[3:]).as_matrix(), place_m)
    return odom_from_imu @ invert(_BASE_FROM_IMU)


def _annotation(path: Path) -> Annotation:
    return Annotation(read_depth_m(path, _UNITS_PER_M))


def _selection(folder: Path) -> Clip:
    """`val_selection_cropped`: unrelated frames, whose sweeps come as depth images."""

    def beside(image: Path, kind: str) -> Path:
        return folder / kind / image.name.replace("_sync_image_", f"_sync_{kind}_")

    def sensors(image: Path, width: int, height: int) -> Sensors:
        with reading(path := folder / "intrinsics" / f"{image.stem}.txt"):
            camera = Camera.from_matrix(width, height, np.loadtxt(path).reshape(3, 3))
        sparse_m = read_depth_m(beside(image, "velodyne_raw"), _UNITS_PER_M)
        v, u = np.nonzero(np.isfinite(sparse_m))
        points_m = camera.back_project(u.astype("f4"), v.astype("f4"), sparse_m[v, u])
        return Sensors(camera, BODY_FROM_OPTICAL, points_m=transform(BODY_FROM_OPTICAL, points_m))

    shots = [
        Shot(image, 60.0 * number, partial(sensors, image), partial(_annotation, truth), truth.stem)
        for number, image in enumerate(listed(folder / "image", (".png",)))
        for truth in [beside(image, "groundtruth_depth")]
    ]
    return Clip(folder.name, shots, has_lidar=True)
