"""Faults of real processes over DDS. With `-s`, each prints how soon it was named and mended."""

import json
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from inference.toys import write_card
from mapping.yard import SMALL
from ros.robot import SIGNATURE_NS
from ros.shared_memory import PORTS, unlink
from std_msgs.msg import String
from std_srvs.srv import Trigger

from depth_perception.files import share_folder
from depth_perception.ros.ports import qos
from depth_perception.sensors.headers import stamp_ns

SETTINGS = {f"{group}.{key}": value for group in SMALL for key, value in SMALL[group].items()}
SETTINGS |= {"use_sim_time": True}
HERE = Path(__file__).parent


class Watch:
    def __init__(self, graph, **state):
        self.graph, self.state, self._excused_after = graph, state, None
        self.reports = graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        self.advice = graph.listen("speed_advice", "depth_perception/msg/SpeedAdvice")
        self.depths = graph.listen("depth/camera_info", "sensor_msgs/msg/CameraInfo")
        self.obstacles = graph.listen("obstacles", "sensor_msgs/msg/PointCloud2")
        self._orders = graph.lasting.create_publisher(String, "/robot", qos(1, latched=True))
        self.order()
        self.start_robot()

    def start_robot(self):
        self.robot = self.graph.run(["env", f"PYTHONPATH={search_path()}", *script("robot")])

    def order(self, **state):
        self.state |= state
        self._orders.publish(String(data=json.dumps(self.state)))

    def names(self, cause):
        statuses = [report.status[0] for report in self.reports]
        return any(cause in s.message and s.level == DiagnosticStatus.ERROR for s in statuses)

    def poses_lost(self):
        values = (value for report in self.reports for value in report.status[0].values)
        return max((int(each.value) for each in values if each.key == "pose lost"), default=0)

    def forget_the_way(self):
        """If the pose is lost as well, as a death can stall DDS, somebody has to look and reset."""
        self._excused_after = self.poses_lost()

    def wait(self, condition):
        def attend():
            held = self.advice and self.advice[-1].stop and self.advice[-1].reason == "unseen"
            if held and self._excused_after is not None and self.poses_lost() > self._excused_after:
                self._excused_after = self.poses_lost()
                client = self.graph.probe.create_client(Trigger, "/depth_perception/reset_maps")
                self.graph.wait(client.service_is_ready)
                client.call_async(Trigger.Request())
            return condition()

        self.graph.wait(attend, timeout_s=60)

    def wait_until_well(self):
        """No node reports an error, depth flows, and the vehicle may drive."""

        def is_well():
            latest = {report.status[0].name: report.status[0] for report in self.reports}
            calm = latest and all(
                status.level != DiagnosticStatus.ERROR for status in latest.values()
            )
            return calm and self.depths[-1:] != before and self.advice and not self.advice[-1].stop

        before = self.depths[-1:]
        self.reports.clear()
        self.advice.clear()
        self.wait(is_well)

    def drive_off(self):
        """Until nobody vouches for the ground under the bumper any longer."""
        self.wait_until_well()
        self.wait(lambda: self.advice[-1].speed_mps > 2)

    @contextmanager
    def fault(self, title):
        """The block causes the fault, and ends it after calling what this yields."""
        began_s, took = monotonic(), {}

        def expect(cause, *, stops=False):
            due = {"named": lambda: self.names(cause)}
            due |= {"stop": lambda: any(each.stop for each in self.advice)} if stops else {}
            self.reports.clear()
            self.advice.clear()

            def have_come():
                for name in (name for name, has_come in due.items() if has_come()):
                    took.setdefault(name, monotonic() - began_s)
                return took.keys() == due.keys()

            self.graph.wait(have_come, timeout_s=30)

        yield expect
        ended_s = monotonic()
        self.wait_until_well()
        took["well again"] = monotonic() - ended_s
        print(f"\n{title}: " + ", ".join(f"{name} {s:.2f} s" for name, s in took.items()), end="")

    def assert_nothing_was_stale(self):
        depths_ns = [stamp_ns(each.header) for each in self.depths]
        assert len(set(depths_ns)) == len(depths_ns)
        stamps_ns = depths_ns + [stamp_ns(each.header) for each in self.obstacles]
        assert {stamp % 1000 for stamp in stamps_ns} == {SIGNATURE_NS}

    def assert_nav2_hears_nothing(self):
        """For longer than its shipped settings allow."""
        nav2 = yaml.safe_load((share_folder() / "config" / "nav2.yaml").read_bytes())
        layer = nav2["local_costmap"]["local_costmap"]["ros__parameters"]["terrain_layer"]
        assert layer["obstacles"]["topic"] == "/depth_perception/obstacles"
        self.graph.spin(0.5)
        newest_ns = stamp_ns(self.obstacles[-1].header)
        self.graph.spin(layer["obstacles"]["expected_update_rate"] + 0.1)
        assert stamp_ns(self.obstacles[-1].header) < newest_ns + 0.5e9


def script(name):
    return [sys.executable, str(HERE / f"{name}.py")]


def search_path():
    return os.pathsep.join([str(HERE.parent), *filter(None, [os.environ.get("PYTHONPATH")])])


def interrupt(graph, node):
    os.killpg(node.pid, signal.SIGINT)
    assert graph.finish(node) == 0, node.log.read_text()
    assert "Traceback" not in node.log.read_text()
    with pytest.raises(ProcessLookupError):
        os.killpg(node.pid, 0)


def test_faults_of_the_sensors_the_clock_and_the_back_end(graph, tmp_path, monkeypatch):
    switch = tmp_path / "fault"
    switch.write_text("")
    monkeypatch.setenv("FAULT_FILE", str(switch))
    settings = SETTINGS | {"model.name": write_card(tmp_path, output="disparity")}
    node, watch = graph.start(script("faulty_node"), settings), Watch(graph)
    watch.drive_off()

    for topic in ("/points", "/tf", "/image", "/imu"):
        with watch.fault(f"{topic} stops") as expect:
            watch.order(muted=[topic])
            expect(f"{topic} has been silent", stops=topic in ("/points", "/tf"))
            if topic == "/points":  # The camera goes on, and must not stand in for it.
                watch.assert_nav2_hears_nothing()
            watch.order(muted=[])
    with watch.fault("odometry jumps") as expect:
        watch.order(sideways_m=5.0)
        expect("odometry jumped")
    for title, clock_s, cause in (("back", -600, "jumped back"), ("forward", 7200, "jumped")):
        with watch.fault(f"time jumps {title}") as expect:
            watch.order(clock_s=clock_s)
            expect(cause)
    for fault, cause in (("raise", "the device was lost"), ("hang", "has not answered")):
        with watch.fault(f"back end {fault}s") as expect:
            switch.write_text(fault)
            expect(cause)
            switch.write_text("")
    with watch.fault("port lost") as expect:
        watch.order(muted=["/points"])
        expect("/points has been silent", stops=True)
        unlink(node, PORTS)
        graph.wait(lambda: "rejoined DDS" in node.log.read_text())
        watch.order(muted=[])
    with watch.fault("publisher restarts") as expect:
        watch.robot.kill()
        expect("/points has been silent", stops=True)
        watch.start_robot()
    with watch.fault("process frozen"):
        node.send_signal(signal.SIGSTOP)
        watch.assert_nav2_hears_nothing()
        node.send_signal(signal.SIGCONT)

    watch.assert_nothing_was_stale()
    interrupt(graph, node)


def test_lidar_odometry_on_a_bare_road_and_with_a_frozen_lidar(graph):
    node = graph.start("perception_node", SETTINGS | {"motion.source": "lidar"})
    watch = Watch(graph, parked=True, noisy=True, among_posts=True, muted=["/tf"])
    watch.wait_until_well()
    with watch.fault("LiDAR odometry slides") as expect:
        watch.order(among_posts=False)
        expect("slides", stops=True)
        watch.order(among_posts=True)
    graph.wait(lambda: len(watch.depths) > 15)  # Enough clouds to be a real LiDAR.
    with watch.fault("LiDAR frozen") as expect:
        watch.order(noisy=False)
        expect("LiDAR frozen", stops=True)
        watch.assert_nav2_hears_nothing()
        graph.spin(1.0)
        assert watch.advice[-1].stop
        watch.order(noisy=True)
    interrupt(graph, node)


def test_each_of_three_nodes_is_killed_and_respawned(graph):
    names = ("depth_node", "elevation_node", "occupancy_node")
    nodes, watch = {name: graph.start(name, SETTINGS) for name in names}, Watch(graph)
    watch.drive_off()
    for name in names:
        if name == "occupancy_node":
            watch.forget_the_way()
        with watch.fault(f"{name} killed") as expect:
            nodes[name].kill()
            expect(f"{name} has been silent", stops=name != "occupancy_node")
            nodes[name] = graph.start(name, SETTINGS)
        watch.drive_off()
    watch.assert_nothing_was_stale()
    for node in nodes.values():
        interrupt(graph, node)
