import signal
import sys
from pathlib import Path

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters

from depth_perception.config import SETTINGS


def call(graph, kind, name, **fields):
    client = graph.probe.create_client(kind, f"/depth_perception/elevation_node/{name}")
    graph.wait(client.service_is_ready)
    future = client.call_async(kind.Request(**fields))
    graph.wait(future.done)
    return future.result()


def test_parameters_are_declared_with_descriptions_and_ranges(graph):
    node = graph.start("elevation_node", {"elevation.size_m": 20})
    graph.wait(graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray").__len__)
    described = call(graph, DescribeParameters, "describe_parameters", names=list(SETTINGS))
    by_name = dict(zip(SETTINGS, described.descriptors, strict=True))
    assert all(descriptor.description for descriptor in by_name.values())
    (span,) = by_name["elevation.cell_m"].floating_point_range
    assert 0 < span.from_value < 0.1 < span.to_value
    assert by_name["depth.max_pixels"].integer_range
    (value,) = call(graph, GetParameters, "get_parameters", names=["elevation.size_m"]).values
    assert value.double_value == 20.0

    node.send_signal(signal.SIGINT)
    assert graph.finish(node) == 0
    assert "Traceback" not in node.log.read_text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"elevation.cel_m": 0.2}, "the nearest is 'elevation.cell_m'"),
        ({"model.name": "zoedpth"}, "zoedpth"),
    ],
)
def test_a_bad_setting_ends_the_node_with_one_line(graph, settings, cause):
    node = graph.start("perception_node", settings)
    assert graph.finish(node) == 1
    (line,) = [line for line in node.log.read_text().splitlines() if "[rcl]" not in line]
    assert line.startswith("error: ")
    assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("elevation_node: {ros__parameters: {vehicle.width_m: 4.0}}", "write '/**:'"),
        ("vehicle: {width_m: 4.0}", "ros__parameters"),
    ],
)
def test_a_parameter_file_that_ros_would_not_apply_is_one_line(graph, tmp_path, text, cause):
    (path := tmp_path / "rig.yaml").write_text(text)
    command = [sys.executable, "-m", "depth_perception.ros.elevation_node"]
    node = graph.run([*command, "--ros-args", "--params-file", path])
    assert graph.finish(node) == 1
    last = node.log.read_text().splitlines()[-1]
    assert last.startswith("error: ") and cause in last


def test_ctrl_c_during_start_up_is_quiet(graph):
    node = graph.start("perception_node")
    graph.wait(lambda: "numpy" in Path(f"/proc/{node.pid}/maps").read_text())
    node.send_signal(signal.SIGINT)
    assert graph.finish(node) == 0
    assert "Traceback" not in node.log.read_text()
