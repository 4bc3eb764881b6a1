import numpy as np
import pytest
from rosbags.convert.converter import convert
from rosbags.highlevel import AnyReader

from depth_perception.config import Config
from depth_perception.recordings.tally import cautions
from depth_perception.simulation.truth import Truth

DEPTH = "/depth_perception/depth/image_rect"


def depth_images(bag):
    with AnyReader([bag]) as reader:
        stored = reader.messages(reader.topics[DEPTH].connections)
        images = [reader.deserialize(data, connection.msgtype) for connection, _, data in stored]
    return [image.data.view(np.float32).reshape(image.height, image.width) for image in images]


def counts(bag):
    with AnyReader([bag]) as reader:
        return {
            name.removeprefix("/depth_perception/"): t.msgcount for name, t in reader.topics.items()
        }


def test_run_writes_the_nodes_topics_with_true_depth_from_any_form_of_bag(
    command, mine_bag, tmp_path, capsys
):
    assert command("run", mine_bag, "--model", "none", "--out", tmp_path / "plain") is None
    said = capsys.readouterr().out
    assert "12 frames with model none; scale from lidar (12); pose from tf (12)" in said
    written = counts(tmp_path / "plain")
    for topic in ("depth/points", "depth/status", "odometry", "elevation/grid", "occupancy/points"):
        assert written[topic] == 12, topic
    assert written["/tf_static"] == 1
    depths_m = depth_images(tmp_path / "plain")
    error = np.abs(depths_m[6] / Truth(mine_bag).drive().render(6).depth_m - 1)
    assert np.isfinite(error[120:170]).mean() > 0.95
    assert np.nanmedian(error[120:170]) < 0.01

    ros1 = tmp_path / "ros 1.bag"
    convert([mine_bag], ros1, "mcap", 8, None, "file", None, None, (), (), (), ())
    assert command("run", ros1, "--model", "none", "--out", tmp_path / "ros1") is None
    np.testing.assert_array_equal(depth_images(tmp_path / "ros1"), depths_m)


@pytest.mark.parametrize("name", ["forest", "nuscenes", "rellis_offroad", "semantickitti"])
def test_run_works_on_real_bags(command, data, tmp_path, name):
    assert command("run", data / "bags" / name, "--model", "none", "--out", tmp_path) is None
    written = counts(tmp_path)
    assert written["elevation/points"] == written["depth/image_rect"] > 0
    assert np.isfinite(depth_images(tmp_path)[0]).mean() > 0.3


def test_the_built_in_network_comes_with_a_caution_outside_the_simulator(mine_bag, tmp_path):
    config = Config().updated({"model.name": "compact"})
    assert cautions(config, mine_bag) == cautions(Config(), tmp_path) == []
    assert "only the simulator" in cautions(config, tmp_path)[0]
