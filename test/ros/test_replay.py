import json

import cv2
import numpy as np
import pytest
from inference import toys

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.evaluation.truth import LidarTruth
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.messages.maps import decode_elevation, decode_voxels
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.headers import stamp_ns

SMALL = {"model.name": "none", "elevation.size_m": 40.0, "occupancy.size_m": 32.0}
IMAGE = "sensor_msgs/msg/Image"


def offline_results(path, config):
    pipeline, truth = Pipeline(config), LidarTruth(config)
    pipeline.load_model(has_lidar=True)
    with Bag(path, config) as bag:
        samples = [s for record in bag.records(pipeline.problems) for s in record.samples]
    given = [*map(truth.input_for_pipeline, samples), None]
    return [result for sample in given for result in pipeline.process(sample)]


def of_kind(results, kind):
    return [result for result in results if isinstance(result, kind)]


def start_replay(graph, nodes, bag, out, settings):
    for name in nodes:
        graph.start(name, settings)
    paths = {"evaluation.bag": str(bag), "evaluation.out": str(out)}
    return graph.start("evaluator_node", settings | paths)


@pytest.mark.parametrize(
    "nodes",
    [["perception_node"], ["depth_node", "elevation_node", "occupancy_node"]],
    ids=["one process and LiDAR odometry", "three processes and a segmenter"],
)
def test_lock_step_gives_the_offline_results(graph, mine_bag, tmp_path, nodes):
    settings = SMALL | {"evaluation.lock_step": True}
    if len(nodes) == 1:  # LiDAR odometry needs 32 rings in a mine.
        settings |= {"motion.source": "lidar", "evaluation.anchor_every": 2}
    else:
        settings |= {"semantics.model": toys.write_segmenter(tmp_path)}
    labels = graph.listen("semantics/labels", IMAGE)
    images = graph.listen("depth/image_rect", IMAGE)
    grounds = graph.listen("elevation/grid", "depth_perception/msg/ElevationGrid")
    spaces = graph.listen("occupancy/grid", "depth_perception/msg/VoxelGrid")
    scores = graph.listen("evaluation/metrics", "depth_perception/msg/Metrics")
    evaluator = start_replay(graph, nodes, mine_bag, tmp_path / "out", settings)
    assert graph.finish(evaluator) == 0, evaluator.log.read_text()

    config = Config().updated(settings)
    expected = offline_results(mine_bag, config)
    graph.wait(lambda: len(grounds) == len(spaces) == 24)  # For each sweep and each image
    depths = of_kind(expected, DepthMap)
    graph.wait(lambda: len(images) == len(depths))
    assert [stamp_ns(image.header) for image in images] == [depth.stamp_ns for depth in depths]
    for image, depth in zip(images, depths, strict=True):
        published_m = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
        np.testing.assert_allclose(published_m, depth.depth_m, rtol=1e-5)
    label_maps = of_kind(expected, LabelMap)
    assert len(labels) == len(label_maps) == (0 if len(nodes) == 1 else 3)
    for image, label_map in zip(labels, label_maps, strict=True):
        assert bytes(image.data) == label_map.labels.tobytes()
    ground, space = of_kind(expected, ElevationGrid)[-1], of_kind(expected, VoxelGrid)[-1]
    assert len(ground.points_m()) > 10_000
    for name, layer in decode_elevation(grounds[-1]).layers.items():
        np.testing.assert_allclose(layer, ground.layers[name], atol=1e-5, err_msg=name)
    np.testing.assert_array_equal(decode_voxels(spaces[-1]).voxels, space.voxels)

    (live,) = json.loads((tmp_path / "out" / "metrics.json").read_text())["results"]
    assert live["frames"] == 12 and live["depth"]["abs_rel"] < 0.06
    assert "abs_rel" in scores[-1].names


def test_real_time_replay_publishes_images_that_cv_bridge_reads(graph, mine_bag, tmp_path):
    if not cv2.__version__.startswith("4"):
        pytest.skip("cv_bridge needs OpenCV 4")
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    images, previews = graph.listen("depth/image_rect", IMAGE), graph.listen("depth/preview", IMAGE)
    evaluator = start_replay(graph, ["perception_node"], mine_bag, tmp_path / "out", SMALL)
    assert graph.finish(evaluator) == 0, evaluator.log.read_text()

    (result,) = json.loads((tmp_path / "out" / "metrics.json").read_text())["results"]
    assert result["frames"] >= 3
    assert result["depth"]["abs_rel"] < 0.06
    depth_m = bridge.imgmsg_to_cv2(images[-1])
    assert (depth_m.shape, depth_m.dtype) == ((200, 320), np.float32)
    assert 3 < np.nanmedian(depth_m[150:170]) < 12
    preview = bridge.imgmsg_to_cv2(previews[-1])
    assert preview.shape == (200, 320, 3)
    assert preview[np.isfinite(depth_m)].any(axis=1).all()


def test_replay_refuses_a_graph_with_a_live_robot(graph, mine_bag, tmp_path):
    from tf2_msgs.msg import TFMessage

    graph.probe.create_publisher(TFMessage, "/tf", 1)
    heard = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    evaluator = start_replay(graph, ["perception_node"], mine_bag, tmp_path / "out", SMALL)
    assert graph.finish(evaluator) == 1
    assert "probe publishes /tf here, as a live robot would" in evaluator.log.read_text()
    assert not heard
    assert not (tmp_path / "out").exists()
