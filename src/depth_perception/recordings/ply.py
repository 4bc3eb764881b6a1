"""PLY files. Open3D's writer is not used, as it reports success when the disk is full."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from depth_perception.arrays import Bytes, Floats, Integers

_TYPES = {"<f8": "double", "|u1": "uchar"}


def write_ply(
    path: Path, columns: Mapping[str, Floats | Bytes], triangles: Integers | None = None
) -> None:
    """`columns` holds the vertices' (N,) or (N, k) float64 or uint8 values, under their k names."""
    named = {
        name: values
        for names, table in columns.items()
        for name, values in zip(names.split(), np.atleast_2d(table.T), strict=True)
    }
    vertices = np.rec.fromarrays(list(named.values()))
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    lines += [f"property {_TYPES[values.dtype.str]} {name}" for name, values in named.items()]
    faces = np.zeros(0 if triangles is None else len(triangles), "u1, (3,)<u4")
    if triangles is not None:
        faces["f0"], faces["f1"] = 3, triangles
        lines += [f"element face {len(faces)}", "property list uchar uint vertex_indices"]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "end_header", ""]).encode())
        file.writelines(records.tobytes() for records in (vertices, faces))
