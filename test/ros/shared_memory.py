from contextlib import suppress
from pathlib import Path

PORTS = "*_port*[0-9]"


def unlink(process, pattern):
    """Those of its own ports and segments in /dev/shm that match, with their locks if those do.

    A peer's death can unlink a port. Only writers that had opened it still get through.
    """
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if (lock := descriptor.readlink()).match("/dev/shm/fast*_el"):
                for path in (lock, lock.with_name(lock.name.removesuffix("_el"))):
                    if path.match(pattern):
                        path.unlink(missing_ok=True)
