"""UnScenes3D's layout, read and written."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers
from depth_perception.geometry.poses import from_quaternion, invert, pose, quaternion
from depth_perception.mapping.grids import FREE, OCCUPIED
from depth_perception.recordings.annotation import (
    IGNORED,
    UNLABELLED,
    Annotation,
    Voxels,
    ground_points_m,
)
from depth_perception.recordings.array_files import (
    listed,
    read_array,
    read_depth_m,
    read_image,
    read_matrices,
    reading,
    write_image,
)
from depth_perception.recordings.datasets.shots import (
    Clip,
    Sensors,
    Shot,
    read_points_m,
    split_projection,
)

NAME = "UnScenes3D"
CLASS_NAMES = (
    *(UNLABELLED, "barrier", "truck", "widebody", "car", "excavator", "machinery"),
    *("pedestrian", "sign", "muddy", "terrain", "driveable"),
)
# Both grids are in the LiDAR's frame.
VOXEL_CORNER_M, VOXEL_M, VOXELS = np.array([0, -38.4, -4]), 0.3, (256, 256, 32)
CELL_CORNER_M, CELL_M, CELLS = np.array([25, -10.88, 0]), 0.1, (204, 217)
_UNITS_PER_M = 256
_TOP_M = 1.0  # Heights are stored as depths below this.
_FOLDERS = ("images", "clouds", "calibs", "depths", "elevation", "occ", "vehicle_infos")
_SCENES = Path("imagesets", "scene_info.json")


def read(folder: Path) -> list[Clip]:
    if not ((folder / "images").is_dir() and (folder / "calibs").is_dir()):
        return []
    images = {image.stem: image for image in listed(folder / "images", (".jpg", ".png"))}
    scenes = {folder.name: list(images)}
    with reading(folder / _SCENES):
        if (folder / _SCENES).exists():
            described = json.loads((folder / _SCENES).read_bytes())
            scenes = {name: sorted(map(str, scene["samples"])) for name, scene in described.items()}
        return [
            Clip(
                name,
                [
                    # The alias is what its converter to SemanticKITTI's layout calls the frame.
                    Shot(
                        images[stem],
                        float(stem),
                        partial(_sensors, folder, stem),
                        partial(_annotation, folder, stem),
                        f"{scene:04d}/{number}",
                    )
                    for number, stem in enumerate(stems)
                    if stem in images
                ],
                has_lidar=(folder / "clouds").is_dir(),
                has_poses=all(_has_pose(folder, stem) for stem in stems if stem in images),
            )
            for scene, (name, stems) in enumerate(scenes.items())
        ]


def _has_pose(folder: Path, stem: str) -> bool:
    return (folder / "vehicle_infos" / f"{stem}.txt").exists()


def _sensors(folder: Path, stem: str, width: int, height: int) -> Sensors:
    calibration = folder / "calibs" / f"{stem}.txt"
    camera = split_projection(read_matrices(calibration, "P2")[0], width, height)[0]
    body_from_lidar: Floats = np.eye(4)
    odom_from_body = None
    if _has_pose(folder, stem):
        body_from_lidar = read_matrices(calibration, "Tr_velo_to_imu")[0]
        with reading(path := folder / "vehicle_infos" / f"{stem}.txt"):
            values = np.array(path.read_text().split()[1:8], float)
            odom_from_body = from_quaternion(values[3:], values[:3])
    cloud = folder / "clouds" / f"{stem}.bin"
    return Sensors(
        camera,
        body_from_lidar @ invert(_camera_from_lidar(calibration)),
        body_from_lidar,
        read_points_m(cloud) if cloud.exists() else None,
        odom_from_body=odom_from_body,
    )


def _camera_from_lidar(calibration: Path) -> Floats:
    projection, rectify, mount = read_matrices(calibration, "P2", "R0_rect", "Tr_velo_to_cam")
    return np.asarray(split_projection(projection, 0, 0)[1] @ rectify @ mount)


def _annotation(folder: Path, stem: str) -> Annotation:
    camera_from_lidar = _camera_from_lidar(folder / "calibs" / f"{stem}.txt")
    depth_m = ground_m = voxels = None
    if (path := folder / "depths" / f"{stem}.png").exists():
        depth_m = read_depth_m(path, _UNITS_PER_M)
    if (path := folder / "elevation" / f"{stem}.png").exists():
        # Its own writer lets heights above the top wrap round, so the numbers have a sign.
        stored = read_image(path)[::-1, ::-1].astype(np.int16)
        height_m = np.where(stored != 0, _TOP_M - stored / _UNITS_PER_M, np.nan)
        ground_m = ground_points_m(height_m, CELL_M, CELL_CORNER_M, camera_from_lidar)
    if (path := folder / "occ" / f"{stem}.npy").exists():
        with reading(path):
            i, j, k, ids = read_array(path).astype(np.int64).T
            codes = np.full(VOXELS, FREE, np.uint8)
            codes[i, j, k] = np.where((ids > 0) & (ids < len(CLASS_NAMES)), OCCUPIED + ids, IGNORED)
        corner = camera_from_lidar @ pose(np.eye(3), VOXEL_CORNER_M)
        voxels = Voxels(corner, VOXEL_M, codes, CLASS_NAMES)
    return Annotation(depth_m, ground_m=ground_m, voxels=voxels)


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._scenes: dict[int, list[str]] = {}
        for name in (*_FOLDERS, _SCENES.parent):
            (folder / name).mkdir(parents=True)

    def add(
        self,
        scene: int,
        stamp_ns: int,
        rgb: Bytes,
        sensors: Sensors,
        depth_m: Floats,
        height_m: Floats,
        ids: Bytes,
    ) -> None:
        """`height_m` has the shape CELLS, and `ids` VOXELS, with IGNORED where none is listed."""
        assert sensors.points_m is not None and sensors.odom_from_body is not None
        stem = f"{stamp_ns / 1e9:.6f}"
        self._scenes.setdefault(scene, []).append(stem)
        image, cloud, calibration, depth, elevation, occupancy, vehicle = (
            self._folder / name / f"{stem}.{suffix}"
            for name, suffix in zip(
                _FOLDERS, ("jpg", "bin", "txt", "png", "png", "npy", "txt"), strict=True
            )
        )
        write_image(image, rgb[..., ::-1])
        cloud.write_bytes(np.pad(sensors.points_m, ((0, 0), (0, 1))).astype("<f4").tobytes())
        matrices = {
            "P2": sensors.camera.matrix @ np.eye(3, 4),
            "R0_rect": np.eye(3),
            "Tr_velo_to_cam": (invert(sensors.body_from_camera) @ sensors.body_from_lidar)[:3],
            "Tr_velo_to_imu": sensors.body_from_lidar[:3],
        }
        calibration.write_text("".join(f"{name}: {_line(m)}" for name, m in matrices.items()))
        write_image(depth, _stored(depth_m, np.uint16))
        write_image(elevation, _stored(_TOP_M - height_m[::-1, ::-1], np.int16).view(np.uint16))
        listed_at = np.nonzero(ids != IGNORED)
        np.save(occupancy, np.stack([*listed_at, ids[listed_at]], axis=1).astype(np.int32))
        place = np.r_[sensors.odom_from_body[:3, 3], quaternion(sensors.odom_from_body)]
        vehicle.write_text(f"{stem} {_line(place)}")

    def finish(self) -> None:
        scenes = {
            f"clip_{number:05d}": {"samples": stems, "sweeps": []}
            for number, stems in enumerate(self._scenes.values())
        }
        (self._folder / _SCENES).write_text(json.dumps(scenes, indent=2) + "\n")


def _line(values: Floats) -> str:
    return " ".join(map(repr, values.ravel().tolist())) + "\n"


def _stored(values_m: Floats, kind: type[np.uint16 | np.int16]) -> Integers:
    units = np.rint(values_m * _UNITS_PER_M)
    return np.where(np.abs(units) <= np.iinfo(kind).max, units, 0).astype(kind)
