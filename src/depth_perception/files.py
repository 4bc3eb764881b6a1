"""Where the package's files are, and how output is written without harming what is there."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from depth_perception.errors import PerceptionError

_OURS = ".depth_perception."
_RECEIPT = f"{_OURS}json"
_PARTIAL = f"{_OURS}partial-"
_WHOLE = f"{_OURS}whole"  # Finished output, on its way into the folder that holds it.
_LOCK, _CONTENT = "lock", "content"
_NO_ROOM = (ENOSPC, EDQUOT, EFBIG)
_PROBE_BYTES = 1 << 20


def share_folder() -> Path:
    """The installed `share/depth_perception`, which holds msg/, config/ and launch/."""
    spec = find_spec("depth_perception.msg")
    for prefix in Path(spec.origin).parents if spec and spec.origin else ():
        if (folder := prefix / "share" / "depth_perception").is_dir():
            return folder
    raise PerceptionError("the package's messages are not built: install it by pip or colcon")


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a stored format that this release does not know. All begin at 1."""
    if found not in range(1, newest + 1):
        raise PerceptionError(
            f"{path} is of format {found!r}, and this release reads up to {newest}; "
            "update depth_perception"
        )


def check_output(folder: Path, *, replaces: str | None = None) -> Path:
    """The full path of `folder`, which must be new or empty.

    With `replaces`, a command's name, it may also hold that command's earlier output, if nobody
    has changed it or added to it.
    """
    folder = folder.expanduser().resolve()
    if folder.exists():
        if not folder.is_dir():
            raise PerceptionError(f"{folder} is a file; give a new or empty folder")
        _move_in(folder)  # What a killed process had finished.
        receipt = _receipt(folder)
        for path in _visible(folder):
            _require_ours(path, receipt["files"] if receipt["command"] == replaces else {})
    return folder


@contextmanager
def output_folder(folder: Path, *, replaces: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` if the block succeeds.

    A new `folder` appears in one step. One that exists may be a mount point or a shell's working
    directory, so it stays: each file in it is the old one or the new one at every moment, and if
    the process is killed between two of them, the next `check_output` moves the rest.
    """
    folder = check_output(folder, replaces=replaces)
    # The nearest existing folder is on the right file system, and a failure leaves nothing new.
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    with scratch_folder(nearest, purpose=folder) as scratch:
        yield scratch
        if replaces:
            files = {path.name: _fingerprint(path) for path in _visible(scratch)}
            (scratch / _RECEIPT).write_text(json.dumps({"command": replaces, "files": files}))
        flush(scratch)
        check_output(folder, replaces=replaces)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.rename(folder / _WHOLE if folder.exists() else folder)
            _move_in(folder)
        except KeyboardInterrupt:
            _move_in(folder)
            raise


@contextmanager
def scratch_folder(parent: Path, *, purpose: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, which goes with the block unless it has been renamed.

    Those that killed processes left in `parent` go too. A failure for lack of room becomes a
    PerceptionError that names `purpose`.
    """
    for left in parent.glob(f"{_PARTIAL}*"):
        _remove_if_abandoned(left)
    with ExitStack() as stack:
        try:
            holder = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=parent))
            stack.callback(_remove, holder)
            # The kernel frees the lock however this process ends. It gets its name once it is held.
            fcntl.flock(stack.enter_context((holder / "new").open("w")), fcntl.LOCK_EX)
            (holder / "new").rename(holder / _LOCK)
            (holder / _CONTENT).mkdir()
        except OSError as error:
            raise _unwritable(purpose or parent, error) from None
        try:
            yield holder / _CONTENT
        except Exception as error:
            if cause := _lack_of_room(holder):
                raise _unwritable(purpose or parent, cause) from error
            raise


def _unwritable(folder: Path, error: OSError) -> PerceptionError:
    full = "; the disk is full or a size limit is reached" if error.errno in _NO_ROOM else ""
    return PerceptionError(f"cannot write to {folder}: {error.strerror}{full}")


def _lack_of_room(holder: Path) -> OSError | None:
    """Found by trying, as NumPy, torch and child processes each fail in their own words."""
    try:
        files = [path for path in holder.rglob("*") if path.is_file() and not path.is_symlink()]
        with max(files, key=lambda path: path.stat().st_size).open("ab") as largest:
            largest.write(os.urandom(_PROBE_BYTES))
            largest.flush()
            os.fsync(largest.fileno())
    except OSError as error:
        return error if error.errno in _NO_ROOM else None
    return None


def _remove_if_abandoned(holder: Path) -> None:
    with suppress(OSError):  # It is in use, or somebody else's.
        with (holder / _LOCK).open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _remove(holder)


def _remove(holder: Path) -> None:
    """The lock goes last, so that a removal which is cut short is taken up again."""
    for folder in (holder / _CONTENT, holder):
        shutil.rmtree(folder, ignore_errors=True)


def flush(folder: Path) -> None:
    """Otherwise a power loss could leave empty files under their final names."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _move_in(folder: Path) -> None:
    """It can be cut short anywhere and run again."""
    whole = folder / _WHOLE
    if not whole.is_dir():
        return
    earlier = _receipt(folder)["files"]
    # Folders and large files first: a manifest, which is small, vouches for the rest.
    for path in sorted(whole.iterdir(), key=lambda new: (new.is_file(), -new.lstat().st_size)):
        target = folder / path.name
        if path.name != _RECEIPT:
            if os.path.lexists(target):
                _require_ours(target, earlier)
                if path.is_dir() or target.is_dir():
                    discard(target)
            path.replace(target)
    if (whole / _RECEIPT).exists():
        current = _receipt(whole)["files"]
        for path in _visible(folder):
            if path.name not in current and _is_ours(path, earlier):
                discard(path)
        (whole / _RECEIPT).replace(folder / _RECEIPT)
    whole.rmdir()


def discard(path: Path) -> None:
    """Remove a file or a folder in one step."""
    with scratch_folder(path.parent) as bin_folder:
        path.rename(bin_folder / path.name)


def _visible(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith(_OURS)]


def _receipt(folder: Path) -> dict[str, Any]:
    """Which command wrote `folder`, and the fingerprints of what it wrote."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        written = json.loads((folder / _RECEIPT).read_bytes())
        return {"command": written["command"], "files": written["files"]}
    return {"command": "", "files": {}}


def _fingerprint(path: Path) -> list[Any]:
    """Size and time of change; of a folder, those of all that it holds."""
    if path.is_dir() and not path.is_symlink():
        return [[inner.name, _fingerprint(inner)] for inner in sorted(path.iterdir())]
    return [path.lstat().st_size, path.lstat().st_mtime_ns]


def _is_ours(path: Path, written: dict[str, Any]) -> bool:
    return path.name in written and written[path.name] == _fingerprint(path)


def _require_ours(path: Path, written: dict[str, Any]) -> None:
    if not _is_ours(path, written):
        raise PerceptionError(
            f"{path.parent} already holds {path.name}; give a new or empty folder"
        )
