import pytest
import yaml

from depth_perception.config import load_config
from depth_perception.files import share_folder
from depth_perception.messages.outputs import OUTPUTS
from depth_perception.ros.rviz import write_layout


def read(path):
    manager = yaml.safe_load(path.read_text())["Visualization Manager"]
    return manager, {display["Name"]: display for display in manager["Displays"]}


def test_the_shipped_layout_is_the_vehicle_presets():
    fitted = write_layout(load_config("vehicle"), "/depth_perception")
    assert read(fitted) == read(share_folder() / "config" / "perception.rviz")


@pytest.mark.parametrize("namespace", ["/depth_perception", "/unit7/depth_perception"])
def test_each_display_reads_an_output_with_its_durability(namespace):
    outputs = {f"{namespace}/{o.topic}": o for some in OUTPUTS.values() for o in some}
    _, displays = read(write_layout(load_config("vehicle"), namespace))
    del displays["Frames"]
    for topic in (display["Topic"] for display in displays.values()):
        latched = topic.get("Durability Policy") == "Transient Local"
        assert outputs[topic["Value"]].latched == latched


def test_the_layout_follows_the_rig():
    settings = {"frames.odom": "map", "frames.base": "body", "occupancy.voxel_m": 0.4}
    manager, displays = read(write_layout(load_config("uav").updated(settings), "/uav"))
    assert manager["Global Options"]["Fixed Frame"] == "map"
    assert manager["Views"]["Current"]["Target Frame"] == "body"
    assert manager["Views"]["Current"]["Distance"] < 10
    sizes_m = [displays[name]["Size (m)"] for name in ("Elevation", "Occupancy", "Obstacles")]
    assert sizes_m == [0.2, 0.4, 0.6]
    assert not displays["Obstacles"]["Enabled"]
