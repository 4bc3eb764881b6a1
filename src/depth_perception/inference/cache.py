"""Exports and engines on disk. An entry is a folder that is either whole or made again."""

import hashlib
import json
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock, Timeout

from depth_perception.errors import PerceptionError
from depth_perception.files import discard, flush, scratch_folder

_log = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")
QUICK_BYTES = 1 << 24  # Less is read in a few hundredths of a second.
_MANIFEST = "manifest.json"
_TICK_NS = 20_000_000


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "depth_perception"


def remembered(question: str, paths: Sequence[Path], answer: Callable[[], _Answer]) -> _Answer:
    """`answer()`, which is JSON and depends on the files alone; kept until one of them changes."""
    began_ns, states = time.time_ns(), [path.stat() for path in paths]
    # Any write moves the time of change, even one that puts the modification time back.
    marks = [(it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for it in states]
    note = cache_folder() / "notes" / f"{question}-{_short(marks)}.json"
    with suppress(OSError, ValueError):
        return cast(_Answer, json.loads(note.read_bytes()))
    found = answer()
    # A second write within one tick of the file system's clock would not show.
    if all(abs(began_ns - state.st_ctime_ns) > _TICK_NS for state in states):
        with suppress(OSError):  # A read-only cache is only slower.
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(json.dumps(found))
    return found


def digest(*paths: Path) -> str:
    """SHA-256 of the files' content. Large files are read once, and again when they change."""
    if sum(path.stat().st_size for path in paths) < QUICK_BYTES:
        return _sha256(paths)
    return remembered("sha256", paths, lambda: _sha256(paths))


def _sha256(paths: Sequence[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                total.update(block)
    return total.hexdigest()


def _short(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Entry:
    """`key` holds everything that the content depends on, so a stale entry is never looked at."""

    kind: str
    label: str
    key: dict[str, Any]
    # For all of its kind. When it is made, those used longest ago go to keep within this.
    room_bytes: float = float("inf")

    @property
    def folder(self) -> Path:
        label = re.sub(r"[^\w-]", "_", self.label)[:60]
        return cache_folder() / self.kind / f"{label}-{_short(self.key)}"

    def exists(self) -> bool:
        """A quick answer, which does not look for damage."""
        return os.access(self.folder / _MANIFEST, os.R_OK)

    def get(self, fill: Callable[[Path], object]) -> str:
        """Make the entry whole, if need be by letting `fill` write a folder; returns its digest."""
        try:
            content = self._intact() or self._make(fill)
        except OSError as error:
            raise PerceptionError(
                f"cannot write {self.folder}: {error.strerror}; XDG_CACHE_HOME moves the cache"
            ) from None
        with suppress(OSError):
            os.utime(self.folder / _MANIFEST)  # The time of its last use.
        return content

    def _intact(self) -> str | None:
        try:
            recorded = json.loads((self.folder / _MANIFEST).read_bytes())
            content = digest(*(self.folder / name for name in recorded["files"]))
            return content if content == recorded["sha256"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _make(self, fill: Callable[[Path], object]) -> str:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            _log.info("waiting for another process that is making %s", self.folder.name)
            lock.acquire()
        try:
            return self._intact() or self._replace(fill)
        finally:
            lock.release()

    def _replace(self, fill: Callable[[Path], object]) -> str:
        if self.folder.exists():
            _log.warning("%s is damaged and is made again", self.folder)
            shutil.rmtree(self.folder)
        with scratch_folder(self.folder.parent, purpose=self.folder) as partial:
            fill(partial)
            flush(partial)  # Later starts trust the digest without reading the files.
            files = sorted(partial.iterdir())
            content = digest(*files)
            manifest = {"key": self.key, "files": [f.name for f in files], "sha256": content}
            (partial / _MANIFEST).write_text(json.dumps(manifest, indent=2))
            partial.rename(self.folder)
        with suppress(OSError):  # Another process is evicting too.
            self._evict()
        return content

    def _evict(self) -> None:
        """A process that has loaded an entry goes on without its files."""
        others = set(self.folder.parent.glob(f"*/{_MANIFEST}")) - {self.folder / _MANIFEST}
        used_bytes = _size_bytes(self.folder)
        for manifest in sorted(others, key=lambda path: -path.stat().st_mtime_ns):
            used_bytes += _size_bytes(manifest.parent)
            if used_bytes > self.room_bytes:
                _log.info("removing %s, unused for longest, from the cache", manifest.parent.name)
                discard(manifest.parent)


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())
