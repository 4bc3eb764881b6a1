"""The `truth` folder of a simulated bag: writing it and reading it."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from depth_perception.arrays import Bytes, Floats
from depth_perception.errors import PerceptionError
from depth_perception.simulation.course import Course
from depth_perception.simulation.drive import FRAME_S, Drive, stamp_ns
from depth_perception.simulation.imaging import Render
from depth_perception.simulation.labels import Label

FORMAT = 1
_FOLDER, _MANIFEST = "truth", "truth.json"
_MAPS_EVERY = 10
_CELL_M, _VOXEL_M, _VOXELS = 0.1, 0.2, (320, 320, 80)
_AHEAD_M = 16.0


@dataclass(frozen=True)
class FrameTruth:
    """At an image's stamp. `depth_m` is along z, +Inf for sky; `labels` holds `Label` ids."""

    stamp_ns: int
    odom_from_base: Floats
    odom_from_camera: Floats
    depth_m: Floats
    labels: Bytes


@dataclass(frozen=True)
class MapTruth:
    """Grids indexed by x, y (and z) of odom, whose lowest corner is `origin_m`.

    `elevation_m` is the bare ground at the cells' centres. `voxels` holds `Label` ids, 0 for free.
    """

    stamp_ns: int
    origin_m: Floats
    cell_m: float
    elevation_m: Floats
    voxel_m: float
    voxels: Bytes


class TruthWriter:
    def __init__(self, bag: Path, drive: Drive, frames: int) -> None:
        self._folder, self._drive, self._frames = bag / _FOLDER, drive, frames
        self._map_frames = {*range(0, frames, _MAPS_EVERY), frames - 1}
        self._folder.mkdir()

    def add(self, frame: int, render: Render) -> None:
        time_s = frame * FRAME_S
        odom_from_base = self._drive.odom_from_base(time_s)
        _save(
            _file(self._folder, "frame", frame),
            stamp_ns=stamp_ns(time_s),
            odom_from_base=odom_from_base,
            odom_from_camera=self._drive.odom_from_camera(time_s),
            depth_m=_shortened(render.depth_m),
            labels=render.labels,
        )
        if frame in self._map_frames:
            self._add_maps(
                frame, odom_from_base[:3, 3] + _AHEAD_M * odom_from_base[:3, 0] * (1, 1, 0)
            )

    def _add_maps(self, frame: int, centre_m: Floats) -> None:
        origin_m = (np.round(centre_m / _VOXEL_M) - np.floor_divide(_VOXELS, 2)) * _VOXEL_M
        offsets_m = np.arange(_CELL_M / 2, _VOXELS[0] * _VOXEL_M, _CELL_M)
        elevation_m = self._drive.ground_height_m(
            origin_m[0] + offsets_m[:, None], origin_m[1] + offsets_m
        )
        _save(
            _file(self._folder, "maps", frame),
            stamp_ns=stamp_ns(frame * FRAME_S),
            origin_m=origin_m,
            cell_m=_CELL_M,
            elevation_m=_shortened(elevation_m),
            voxel_m=_VOXEL_M,
            voxels=self._drive.voxels(origin_m, _VOXEL_M, _VOXELS, frame * FRAME_S),
        )

    def finish(self) -> None:
        """The manifest comes last, so an interrupted recording has none."""
        manifest = {
            "format": FORMAT,
            "drive": self._drive.settings,
            "frames": self._frames,
            "map_frames": sorted(self._map_frames),
            "labels": [label.name.lower() for label in Label],
        }
        (self._folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


class Truth:
    """The truth in a simulated bag: every one of `frames`, and maps at `map_frames`."""

    def __init__(self, bag: Path) -> None:
        self._folder = bag / _FOLDER
        try:
            manifest = json.loads((self._folder / _MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise PerceptionError(
                    f"{bag} has truth of format {manifest['format']}; simulate it again"
                )
            self.frames: int = manifest["frames"]
            self.map_frames: list[int] = manifest["map_frames"]
            self._settings: dict[str, Any] = manifest["drive"]
        except (OSError, ValueError, KeyError, TypeError):
            raise PerceptionError(f"{bag} has no readable {_FOLDER}/{_MANIFEST}") from None

    def frame(self, frame: int) -> FrameTruth:
        return FrameTruth(**_load(_file(self._folder, "frame", frame)))

    def maps(self, frame: int) -> MapTruth:
        return MapTruth(**_load(_file(self._folder, "maps", frame)))

    def drive(self) -> Drive:
        """The same drive again, for truth over other grids and at other times."""
        return (Course if "hazard" in self._settings else Drive)(**self._settings)


def _file(folder: Path, kind: str, frame: int) -> Path:
    return folder / f"{kind}_{frame:06d}.npz"


def _shortened(values: Floats) -> Floats:
    """float32 rounded to 16 significant bits (one part in 65,000), which compresses better."""
    return ((values.astype(np.float32).view(np.uint32) + 0x80) & 0xFFFFFF00).view(np.float32)


def _save(path: Path, **arrays: ArrayLike) -> None:
    """As np.savez_compressed, at zlib's fastest level."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def _load(path: Path) -> dict[str, Any]:
    try:
        with np.load(path) as archive:
            return {name: array if array.ndim else array.item() for name, array in archive.items()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise PerceptionError(f"{path} is missing or damaged") from None
