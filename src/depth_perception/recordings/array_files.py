"""Images, arrays and tables from files that other people's tools wrote."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from depth_perception.arrays import Floats
from depth_perception.config.size_limits import TooLargeError, check_unpacked
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.sensors.images import unpack_image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".pfm", ".npy", ".npz")
_FURTHEST_M = 500.0
_ARRAY_PARTS = {"_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Damage surfaces as whatever the parser raises; this names the file."""
    try:
        yield
    except TooLargeError as error:
        raise BadMessageError(f"cannot read {path}: {error}") from None
    except PerceptionError:
        raise
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise BadMessageError(f"cannot read {path}: {' '.join(cause.split())}") from error


def listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In the order of their names, less hidden files such as the `._` ones of macOS."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [f for f in files if f.suffix.lower() in suffixes and not f.name.startswith(".")]


def read_image(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> NDArray[Any]:
    """Colour comes as BGR."""
    with reading(path):
        check_unpacked(path.stat().st_size, "it")
        image = unpack_image(path.read_bytes(), flags)
        if image is None:
            raise ValueError("it is not a whole image")
        return image


def _open_archive(path: Path) -> Any:
    """An .npz file, as a context."""
    with ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), "it")
    return np.load(path)


def read_fields(path: Path) -> dict[str, Any]:
    """All of an .npz file, with single values as Python's own."""
    with reading(path), _open_archive(path) as archive:
        return {name: held if held.ndim else held.item() for name, held in archive.items()}


def write_image(path: Path, pixels: "cv2.typing.MatLike") -> None:
    """Colour goes as BGR. Unlike cv2.imwrite, it raises when the disk is full."""
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def read_array(path: Path) -> NDArray[Any]:
    """From an image, .npy, .npz, or a pickle that holds nothing but arrays."""
    with reading(path):
        check_unpacked(path.stat().st_size, "it")
        match path.suffix.lower():
            case ".npy":
                return np.array(np.load(path, mmap_mode="r"))  # Its header may claim any size.
            case ".npz":
                with _open_archive(path) as archive:
                    return _only_array(archive)
            case ".pkl":
                with path.open("rb") as file:
                    content = _ArrayUnpickler(file).load()
                return _only_array(content) if isinstance(content, dict) else np.asarray(content)
    return read_image(path)


def as_depth_m(values: NDArray[Any], units_per_m: float | None, path: Path) -> Floats:
    """Floats are metres already. What is not positive becomes NaN."""
    values = np.squeeze(values)
    if values.ndim != 2 or values.itemsize == 1:
        raise PerceptionError(
            f"{path} holds {values.dtype} of shape {values.shape}, which is a picture of depth at "
            "best; save one channel of 16 bits or of floats"
        )
    depth_m = values.astype(np.float32)
    if values.dtype.kind != "f":
        if units_per_m is None:
            raise PerceptionError(f"{path} holds whole numbers; state their units_per_m")
        depth_m /= units_per_m
    elif (units_per_m or 1) > 1 and (depth_m > _FURTHEST_M).sum() > 0.9 * (depth_m > 0).sum():
        raise PerceptionError(f"{path} holds floats, which must be in metres")
    return np.where(depth_m > 0, depth_m, np.float32(np.nan))


def read_depth_m(path: Path, units_per_m: float | None) -> Floats:
    return as_depth_m(read_array(path), units_per_m, path)


def read_matrices(path: Path, *names: str) -> list[Floats]:
    """From KITTI's `name: numbers` lines: each of 3, 9 or 12 numbers as a 4x4 matrix."""
    with reading(path):
        lines = dict(line.partition(":")[::2] for line in path.read_text("utf-8-sig").splitlines())
        matrices: list[Floats] = []
        for name in names:
            values, matrix = np.array(lines[name].split(), float).reshape(3, -1), np.eye(4)
            matrix[:3, slice(3, 4) if values.size == 3 else slice(values.shape[1])] = values
            matrices.append(matrix)
        return matrices


def _only_array(named: Any) -> NDArray[Any]:
    names = [name for name in ("y_pred", "pred", "depth") if name in named] or list(named)
    if len(names) != 1:
        raise ValueError(f"it holds {', '.join(names)}; call the one to be scored 'pred'")
    return np.asarray(named[names[0]])


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle can name any function to call. This one may name those that build an array."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in _ARRAY_PARTS:
            raise ValueError(f"it holds a {module}.{name}; save the array as .npy")
        if name in ("ndarray", "dtype"):
            return getattr(np, name)
        # Taken from NumPy's own pickles, because their module differs between its versions.
        examples = (np.zeros(1).__reduce__(), np.zeros(1).__reduce_ex__(5), np.int8().__reduce__())
        return next(made[0] for made in examples if getattr(made[0], "__name__", "") == name)
