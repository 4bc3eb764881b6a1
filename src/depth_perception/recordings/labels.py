"""The folder that `label` writes. Users keep these: every format must stay readable."""

import json
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats, Mask
from depth_perception.files import check_format
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import invert, pose
from depth_perception.recordings.annotation import Annotation, Voxels, ground_points_m
from depth_perception.recordings.array_files import read_fields, read_image, reading, write_image

FORMAT = 1
MANIFEST = "labels.json"


@dataclass(frozen=True)
class FrameLabels:
    """Truth at one image's stamp. What is `withheld` owes nothing to the rings that `evaluate`
    gives to a pipeline. Grids are indexed by x, y and z of odom, from their lowest corner.
    """

    stamp_ns: int
    camera: Camera
    odom_from_camera: Floats
    depth_m: Floats  # (height, width), along z; NaN unknown
    depth_withheld: Mask
    depth_classes: Bytes  # Indices into the folder's `class_names`; 0 is unlabelled
    elevation_origin_m: Floats  # (3,); heights count from its z
    cell_m: float
    elevation_m: Floats  # (x, y); NaN unknown
    elevation_withheld_m: Floats
    voxel_origin_m: Floats
    voxel_m: float
    voxels: Bytes  # (x, y, z): UNKNOWN, FREE, or OCCUPIED plus an index into `class_names`
    voxels_withheld: Bytes  # The same, and IGNORED where only given rings hit

    def annotation(self, class_names: tuple[str, ...], *, withheld: bool) -> Annotation:
        camera_from_odom = invert(self.odom_from_camera)
        height_m = self.elevation_withheld_m if withheld else self.elevation_m
        return Annotation(
            np.where(self.depth_withheld | (not withheld), self.depth_m, np.float32(np.nan)),
            self.depth_classes,
            class_names,
            ground_points_m(height_m, self.cell_m, self.elevation_origin_m, camera_from_odom),
            Voxels(
                camera_from_odom @ pose(np.eye(3), self.voxel_origin_m),
                self.voxel_m,
                self.voxels_withheld if withheld else self.voxels,
                class_names,
            ),
        )


class LabelWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps_ns: list[int] = []
        for name in ("images", "frames"):
            (folder / name).mkdir()

    def add(self, labels: FrameLabels, rgb: Bytes) -> None:
        arrays = {field.name: getattr(labels, field.name) for field in fields(labels)}
        arrays["camera"] = np.array(astuple(labels.camera))
        np.savez_compressed(self._folder / "frames" / f"{labels.stamp_ns}.npz", **arrays)
        write_image(self._folder / "images" / f"{labels.stamp_ns}.jpg", rgb[..., ::-1])
        self._stamps_ns.append(labels.stamp_ns)

    def finish(self, bag: Path, anchor_every: int, class_names: tuple[str, ...]) -> None:
        manifest = {
            "format": FORMAT,
            "bag": str(bag.resolve()),
            "anchor_every": anchor_every,
            "class_names": class_names,
            "stamps_ns": list(dict.fromkeys(self._stamps_ns)),
        }
        (self._folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


class Labels:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser()
        with reading(self.folder / MANIFEST):
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
            check_format(self.folder / MANIFEST, manifest["format"], FORMAT)
            self.bag = Path(manifest["bag"])
            self.anchor_every: int = manifest["anchor_every"]
            self.class_names: tuple[str, ...] = tuple(manifest["class_names"])
            self.stamps_ns: list[int] = manifest["stamps_ns"]

    def frame(self, stamp_ns: int) -> FrameLabels:
        path = self.folder / "frames" / f"{stamp_ns}.npz"
        with reading(path):
            values = read_fields(path)
            width, height, *lens = values["camera"].tolist()
            values["camera"] = Camera(int(width), int(height), *lens)
            return FrameLabels(**values)

    def rgb(self, stamp_ns: int) -> Bytes:
        """The rectified image, of the size of the depth."""
        bgr = read_image(self.folder / "images" / f"{stamp_ns}.jpg")
        return np.ascontiguousarray(bgr[..., ::-1])
