"""Exports and engines on disk. An entry is a folder that is either whole or made again."""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from depth_perception.errors import PerceptionError
from depth_perception.files import scratch_folder

_log = logging.getLogger(__name__)
_MANIFEST = "manifest.json"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "depth_perception"


def digest(*paths: Path) -> str:
    """SHA-256 of the files' content."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                total.update(block)
    return total.hexdigest()


@dataclass(frozen=True)
class Entry:
    """`key` holds everything that the content depends on, so a stale entry is never looked at."""

    kind: str
    label: str
    key: dict[str, Any]

    @property
    def folder(self) -> Path:
        key = hashlib.sha256(json.dumps(self.key, sort_keys=True).encode()).hexdigest()
        label = re.sub(r"[^\w-]", "_", self.label)[:60]
        return cache_folder() / self.kind / f"{label}-{key[:16]}"

    def exists(self) -> bool:
        """A quick answer, which does not look for damage."""
        return os.access(self.folder / _MANIFEST, os.R_OK)

    def get(self, fill: Callable[[Path], object]) -> str:
        """Make the entry whole, if need be by letting `fill` write a folder; returns its digest."""
        try:
            return self._intact() or self._make(fill)
        except OSError as error:
            raise PerceptionError(
                f"cannot write {self.folder}: {error.strerror}; XDG_CACHE_HOME moves the cache"
            ) from None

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
            files = sorted(partial.iterdir())
            content = digest(*files)
            manifest = {"key": self.key, "files": [f.name for f in files], "sha256": content}
            (partial / _MANIFEST).write_text(json.dumps(manifest, indent=2))
            partial.rename(self.folder)
        return content
