"""Telling a node that `ros2 launch` has respawned from one that somebody has started."""

import atexit
import os
import shutil
from pathlib import Path
from tempfile import mkdtemp

_VARIABLE = "DEPTH_PERCEPTION_STARTED"


def respawn_environment() -> dict[str, str]:
    """For one node, for as long as this process lives."""
    folder = mkdtemp(prefix="depth_perception-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return {_VARIABLE: str(Path(folder, "started"))}


def is_respawned() -> bool:
    if _VARIABLE not in os.environ:
        return False
    mark = Path(os.environ[_VARIABLE])
    existed = mark.exists()
    mark.touch()
    return existed
