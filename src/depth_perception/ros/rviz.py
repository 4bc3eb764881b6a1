"""config/perception.rviz, fitted to a rig. RViz can take little of this from its arguments."""

import atexit
import shutil
from pathlib import Path
from tempfile import mkdtemp

import yaml

from depth_perception import NAMESPACE
from depth_perception.config import Config
from depth_perception.files import share_folder

_FILE = "perception.rviz"
_OBSTACLE_VOXELS = 1.5  # A smaller ball would be lost inside its voxel.
# From a ground vehicle's distance, a canopy hides the craft.
_FLYING_VIEW = {"Distance": 8, "Pitch": 0.25, "Focal Point": {"X": 0, "Y": 0, "Z": -1}}


def write_layout(config: Config, namespace: str) -> Path:
    """For nodes in `namespace`. The file lasts as long as this process."""
    layout = yaml.safe_load((share_folder() / "config" / _FILE).read_text())
    manager = layout["Visualization Manager"]
    displays, view = {d["Name"]: d for d in manager["Displays"]}, manager["Views"]["Current"]
    for topic in (d["Topic"] for d in displays.values() if "Topic" in d):
        topic["Value"] = namespace + topic["Value"].removeprefix(f"/{NAMESPACE}")
    manager["Global Options"]["Fixed Frame"] = config.frames.odom
    view["Target Frame"] = config.frames.base
    displays["Elevation"]["Size (m)"] = config.elevation.cell_m
    displays["Occupancy"]["Size (m)"] = config.occupancy.voxel_m
    displays["Obstacles"]["Size (m)"] = round(_OBSTACLE_VOXELS * config.occupancy.voxel_m, 3)
    if config.vehicle.flies:
        view.update(_FLYING_VIEW)
        displays["Frames"]["Marker Scale"] = 2
        displays["Obstacles"]["Enabled"] = False  # To a UAV, every voxel is one.

    path = Path(mkdtemp(prefix="depth_perception-"), _FILE)
    atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    path.write_text(yaml.safe_dump(layout))
    return path
