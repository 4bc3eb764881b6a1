"""Noticing that Fast DDS has left a process deaf.

A process that is killed while it writes to another's shared-memory port leaves that port locked.
Its reader and its writers then all replace it at once, and one may unlink the reader's new file.
"""

import re
from contextlib import suppress
from pathlib import Path
from time import monotonic

_LOCK = re.compile(r"(/dev/shm/fast(?:rtps|dds)_\w+)_el( \(deleted\))?")
_LOOK_EVERY_S = 0.5
_LOST_S = 2.5  # Replacing a port can wait 2 s for a lock.


def lost_ports(process: Path = Path("/proc/self")) -> set[str]:
    """Those that it listens on, and whose file no writer can open."""
    locks = []
    with suppress(OSError):  # It has ended, or is another user's.
        for descriptor in (process / "fd").iterdir():
            with suppress(FileNotFoundError):
                if lock := _LOCK.fullmatch(str(descriptor.readlink())):
                    locks.append(lock)
        # If /dev/shm was emptied, as at a logout, the links that exist hold and new ones would not.
        if not all(lock[2] for lock in locks):
            maps = (process / "maps").read_bytes()
            ports = (lock[1] for lock in locks if "_port" in lock[1])
            return {port for port in ports if f"{port}\n".encode() not in maps}
    return set()


class PortWatch:
    """Tells a port of this process that stays lost from one that is being replaced."""

    def __init__(self) -> None:
        self._since_s: dict[str, float] = {}
        self._looked_s = 0.0

    def is_deaf(self) -> bool:
        if (now_s := monotonic()) < self._looked_s + _LOOK_EVERY_S:
            return False
        self._looked_s = now_s
        self._since_s = {port: self._since_s.get(port, now_s) for port in lost_ports()}
        return any(now_s - since_s >= _LOST_S for since_s in self._since_s.values())
