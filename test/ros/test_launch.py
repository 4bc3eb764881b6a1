import json
import os
import re
import signal

import pytest

pytest.importorskip("launch_ros")


@pytest.mark.parametrize(("preset", "split"), [("vehicle", "false"), ("uav", "true")])
def test_live_launch_comes_up_in_a_namespace_respawns_and_ends_cleanly(graph, preset, split):
    reports = graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    arguments = ["namespace:=unit7", "model:=none", "lidar:=/livox/lidar", f"split:={split}"]
    launch = graph.run(["ros2", "launch", "depth_perception", f"{preset}.launch.py", *arguments])
    stages = ("depth", "elevation", "occupancy") if split == "true" else ("perception",)
    names = {f"/unit7/depth_perception/{stage}_node" for stage in stages}
    graph.wait(lambda: {report.status[0].name for report in reports} == names)
    graph.wait(lambda: graph.probe.count_publishers("/unit7/depth_perception/occupancy/points"))
    assert any("nothing publishes /livox/lidar" in r.status[0].message for r in reports)

    started = re.compile(r"process started with pid \[(\d+)")
    os.kill(int(started.search(launch.log.read_text())[1]), signal.SIGKILL)
    graph.wait(lambda: len(started.findall(launch.log.read_text())) > len(stages))
    graph.spin(0.5)
    reports.clear()
    graph.wait(lambda: {report.status[0].name for report in reports} == names)

    launch.send_signal(signal.SIGINT)
    assert graph.finish(launch) == 0
    assert launch.log.read_text().count("finished cleanly") == len(stages)


def test_evaluation_launch_writes_a_report_and_keeps_off_the_users_domain(
    graph, mine_bag, tmp_path
):
    heard = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    arguments = [f"bag:={mine_bag}", f"out:={tmp_path / 'my report'}", "model:=none"]
    launch = graph.run(["ros2", "launch", "depth_perception", "evaluate.launch.py", *arguments])
    assert graph.finish(launch) == 0, launch.log.read_text()
    (result,) = json.loads((tmp_path / "my report" / "metrics.json").read_text())["results"]
    assert result["frames"] == 12
    assert not heard
