"""The maps of one moment as files, with nothing but NumPy."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from depth_perception.errors import PerceptionError
from depth_perception.files import output_folder
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.recordings.ply import write_ply
from depth_perception.semantics.classes import palette


def save_snapshot(parent: Path, ground: ElevationGrid | None, space: VoxelGrid | None) -> Path:
    """Write a new folder inside `parent`, and give its path."""
    if not space:
        raise PerceptionError("there is no map to save yet")
    names = (parent.expanduser() / f"{space.stamp_ns}-{number}" for number in count())
    target = next(path for path in names if not (path.exists() or path.is_symlink()))
    target.parent.mkdir(parents=True, exist_ok=True)  # So the scratch folder is inside it too.
    with output_folder(target) as folder:
        np.savez(folder / "occupancy.npz", **vars(space))
        if ground:
            fields: dict[str, Any] = vars(ground) | ground.layers
            del fields["layers"], fields["drift"]
            np.savez(folder / "elevation.npz", **fields)
        centres_m, classes = space.occupied()
        rgb = palette(space.class_names)[classes]
        columns = {"x y z": centres_m.astype(float), "red green blue": rgb, "label": classes}
        write_ply(folder / "occupancy.ply", columns)
    return target
