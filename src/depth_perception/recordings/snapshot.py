"""The maps of one moment as files, with nothing but NumPy."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from depth_perception.errors import PerceptionError
from depth_perception.files import check_format, output_folder
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.recordings.array_files import read_fields, reading
from depth_perception.recordings.ply import write_ply
from depth_perception.semantics.classes import palette

FORMAT = 1
_GROUND, _SPACE = "elevation.npz", "occupancy.npz"


def save_snapshot(
    parent: Path | str, ground: ElevationGrid | None, space: VoxelGrid | None
) -> Path:
    """Write a new folder inside `parent`, and give its path."""
    if not space:
        raise PerceptionError("there is no map to save yet")
    names = (Path(parent).expanduser() / f"{space.stamp_ns}-{number}" for number in count())
    target = next(path for path in names if not (path.exists() or path.is_symlink()))
    target.parent.mkdir(parents=True, exist_ok=True)  # So the scratch folder is inside it too.
    with output_folder(target) as folder:
        np.savez(folder / _SPACE, format=FORMAT, **vars(space))
        if ground:
            fields: dict[str, Any] = vars(ground) | ground.layers
            del fields["layers"], fields["drift"]
            np.savez(folder / _GROUND, format=FORMAT, **fields)
        centres_m, classes = space.occupied()
        rgb = palette(space.class_names)[classes]
        columns = {"x y z": centres_m.astype(float), "red green blue": rgb, "label": classes}
        write_ply(folder / "occupancy.ply", columns)
    return target


def load_snapshot(folder: Path | str) -> tuple[ElevationGrid | None, VoxelGrid]:
    folder, ground = Path(folder).expanduser(), None
    with reading(folder / _SPACE):
        fields = _fields(folder / _SPACE)
        fields["class_names"] = tuple(fields["class_names"].tolist())
        space = VoxelGrid(**fields)
    if (folder / _GROUND).exists():
        with reading(folder / _GROUND):
            fields = _fields(folder / _GROUND)
            layers = {name: fields.pop(name) for name in list(fields) if np.ndim(fields[name]) == 2}
            ground = ElevationGrid(**fields, layers=layers)
    return ground, space


def _fields(path: Path) -> dict[str, Any]:
    fields = read_fields(path)
    check_format(path, fields.pop("format"), FORMAT)
    return fields
