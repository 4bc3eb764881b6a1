"""A folder with one file for each frame, named as its maker saw fit."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import SECOND_NS


def stamp_names(stamp_ns: int, number: int) -> tuple[str, ...]:
    """What the file of a bag's message may be called."""
    seconds, rest_ns = divmod(stamp_ns, SECOND_NS)
    in_micros = (f"{seconds}.{rest_ns // 1000:06d}", f"{stamp_ns / SECOND_NS:.6f}")
    return (str(stamp_ns), f"{seconds}.{rest_ns:09d}", *in_micros, str(number))


class FrameFiles:
    """The files of these types, at any depth below `folder`."""

    def __init__(self, folder: Path, suffixes: tuple[str, ...]) -> None:
        if not folder.is_dir():
            raise PerceptionError(f"{folder} is not a folder")
        self._folder = folder
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(folder.resolve().rglob("*")):
            if path.suffix.lower() in suffixes and not path.name.startswith("."):
                self._by_stem[_plain(path.stem)].append(path)

    def __bool__(self) -> bool:
        return bool(self._by_stem)

    def check_numbers(self, count: int) -> None:
        """`count` is that of a bag's images."""
        if "0" not in self._by_stem and {"1", str(count)} <= self._by_stem.keys():
            raise PerceptionError(
                f"the files in {self._folder} are numbered 1 to {count}; number them from 0"
            )

    def find(self, names: Sequence[str]) -> list[Path]:
        """Those of the first name that has any. In `a/b/stem`, a and b are folders above it."""
        for name in names:
            *folders, stem = name.split("/")
            named = self._by_stem.get(_plain(stem), [])
            if found := [path for path in named if set(folders) <= set(path.parts)]:
                return found
        return []


def only(paths: Sequence[Path]) -> Path | None:
    if len(paths) > 1:
        raise PerceptionError(f"{paths[0]} and {paths[1]} are of one frame; give a folder with one")
    return paths[0] if paths else None


def _plain(stem: str) -> str:
    stem = stem.removesuffix("_depth").removesuffix("_pred")
    return str(int(stem)) if stem.isdecimal() else stem
