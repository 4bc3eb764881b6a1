from pathlib import Path

import numpy as np
import pytest
from mapping.yard import SENSOR_M, SMALL, Yard, box
from std_srvs.srv import Trigger

from depth_perception.geometry.poses import pose
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import make, serialize
from depth_perception.ros.ports import message_class, qos

SETTINGS = {f"{group}.{key}": value for group in SMALL for key, value in SMALL[group].items()}
ADVICE = "depth_perception/msg/SpeedAdvice"


class Robot:
    """It stands in a yard, and its sensors have a clock of their own."""

    def __init__(self, graph):
        self.graph, self.publishers = graph, {}
        self.yard = Yard(box((10.05, 11), (-0.5, 0.5), (0, 2)))
        self.yard.stamp_ns = 10**15
        mount = Transform(0, "base_link", "lidar", pose(np.eye(3), SENSOR_M))
        self.send("/tf_static", standard.transforms([mount]))

    def send(self, topic, message):
        if topic not in self.publishers:
            kind, profile = message_class(message.__msgtype__), qos(10, latched=True)
            self.publishers[topic] = self.graph.probe.create_publisher(kind, topic, profile)
        self.publishers[topic].publish(serialize(message))

    def sense_until(self, condition):
        def step():
            yard = self.yard
            yard.stamp_ns += 10**8
            located = Transform(yard.stamp_ns, "map", "odom", pose(np.eye(3), (100, 50, 0)))
            self.send("/tf", standard.transforms([yard.pose().link, located]))
            records = standard.point_records(yard.placed().sweep.points_m)
            self.send(
                "/points", standard.point_cloud(standard.header(yard.stamp_ns, "lidar"), records)
            )
            self.graph.spin(0.1)
            return condition()

        self.graph.wait(step)

    def call(self, name):
        client = self.graph.probe.create_client(Trigger, f"/depth_perception/{name}")
        self.graph.wait(client.service_is_ready)
        reply = client.call_async(Trigger.Request())
        self.graph.wait(reply.done)
        return reply.result()


def path_in_map(points_m):
    head, upright = standard.header(0, "map"), make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    places = [make("geometry_msgs/Pose", standard.point(each), upright) for each in points_m]
    return make("nav_msgs/Path", head, [make("geometry_msgs/PoseStamped", head, p) for p in places])


@pytest.mark.parametrize(
    "nodes", [["perception_node"], ["depth_node", "elevation_node", "occupancy_node"]], ids=len
)
def test_advice_path_and_services_from_start_to_silence(graph, tmp_path, nodes):
    # Simulated time that never starts must not hold the advice back.
    settings = SETTINGS | {"use_sim_time": True, "occupancy.save_folder": str(tmp_path / "maps")}
    for name in nodes:
        graph.start(name, settings)
    advice = graph.listen("speed_advice", ADVICE)
    obstacles = graph.listen("obstacles", "sensor_msgs/msg/PointCloud2")
    robot = Robot(graph)
    links = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    graph.wait(lambda: len(advice) > 2)
    assert {(each.stop, each.reason) for each in advice} == {(True, "stale")}
    assert robot.call("save_maps").message == "there is no map to save yet"

    robot.sense_until(lambda: obstacles and not advice[-1].stop)
    assert advice[-1].clear_m == pytest.approx(7.2, abs=0.4)
    assert obstacles[-1].width > 10
    assert "base_link_level" in {each.transforms[0].child_frame_id for each in links}
    saved = robot.call("save_maps")
    assert saved.success
    assert Path(saved.message).parent == tmp_path / "maps"
    assert (Path(saved.message) / "elevation.npz").exists()

    way_m = np.arange(0, 20, 0.5)
    swerve = path_in_map(np.column_stack([100 + way_m, 50 + way_m**2 / 25, 0 * way_m]))
    robot.sense_until(lambda: robot.send("/plan", swerve) or advice[-1].follows_path)
    assert advice[-1].clear_m > 8.5

    robot.yard.boxes, robot.yard.void = [], (8, 99)
    assert robot.call("reset_maps").success
    robot.sense_until(lambda: 0 < advice[-1].clear_m < 6)
    graph.wait(lambda: advice[-1].reason == "stale")
    assert advice[-1].stop


def test_grid_map_and_speed_limit_reach_their_own_packages(graph):
    for package in ("grid_map_msgs", "nav2_msgs"):
        pytest.importorskip(package)
    graph.start("perception_node", SETTINGS)
    limits = graph.listen("speed_limit", "nav2_msgs/msg/SpeedLimit")
    grids = graph.listen("elevation/grid_map", "grid_map_msgs/msg/GridMap", latched=True)
    graph.wait(lambda: limits)
    assert (limits[0].percentage, limits[0].speed_limit) == (True, 0.01)
    Robot(graph).sense_until(lambda: grids and limits[-1].speed_limit == 10)
    assert (grids[-1].layers[0], grids[-1].info.length_x) == ("elevation", 32)
    assert np.nanmedian(grids[-1].data[0].data) == pytest.approx(0, abs=0.01)
