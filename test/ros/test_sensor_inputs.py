from dataclasses import replace
from time import monotonic

import numpy as np
import pytest
import rclpy

from depth_perception.config import Config
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import serialize
from depth_perception.ros.ports import Ports, message_class, qos, robot_namespace
from depth_perception.ros.sensor_inputs import SensorInputs
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.motion import Imu
from depth_perception.sensors.problems import Problems

HEAD = standard.header(10**9, "sensor")
CLOUD = standard.point_cloud(HEAD, standard.point_records(np.ones((5, 3))))


class Listener:
    """The inputs of a node, and publishers that go on while it is waited for."""

    def __init__(self, graph, settings):
        self._graph, self.problems, self.samples = graph, Problems(), []
        config, node = Config().updated(settings), graph.probe
        self._inputs = SensorInputs(
            node, Ports(node), config, self.problems, self.samples.append, monotonic()
        )
        self.sending, self.faults = {}, []

    def start(self, topic, message, *, once=False, **quality):
        kind = message_class(message.__msgtype__)
        publisher = self._graph.probe.create_publisher(kind, topic, qos(1, **quality))
        publisher.publish(serialize(message))
        if not once:
            self.sending[topic] = publisher, serialize(message)

    def stop(self, topic):
        self._graph.probe.destroy_publisher(self.sending.pop(topic)[0])

    def wait(self, condition):
        def tick():
            for publisher, data in self.sending.values():
                publisher.publish(data)
            self._graph.spin(0.05)
            self._inputs.discover()
            self.faults = self._inputs.faults()
            return condition()

        self._graph.wait(tick, 30)

    def got(self, kind):
        return [sample for sample in self.samples if isinstance(sample, kind)]


def test_an_imu_wakes_nobody_and_is_heard_before_the_next_sweep_or_check(graph):
    node = Listener(graph, {"topics.lidar": "/points", "topics.imu": "/imu"})
    node.start("/imu", standard.imu(HEAD, np.array([0, 0, 9.81]), np.zeros(3)))
    node.wait(lambda: node.got(Imu))
    node.start("/points", CLOUD)
    node.wait(lambda: node.got(Sweep))
    (imu, reading), (lidar, cloud) = node.sending.values()
    graph.spin(0.3)
    node.samples.clear()
    for _ in range(20):
        imu.publish(reading)
    graph.spin(0.3)
    assert not node.samples
    lidar.publish(cloud)
    graph.wait(lambda: node.got(Sweep))
    assert isinstance(node.samples[0], Imu)


def test_each_lidar_is_heard_missed_and_heard_again(graph):
    node = Listener(graph, {"topics.lidar": "front, /rear"})
    node.start("/front", CLOUD, reliable=False)
    node.wait(lambda: node.got(Sweep))
    assert node.faults == ["nothing publishes /rear"]

    node.start("/rear", CLOUD)
    node.wait(lambda: sum(sweep.unit for sweep in node.got(Sweep)) > 3)
    node.stop("/rear")
    node.wait(lambda: node.faults)
    assert [fault.partition(" for ")[0] for fault in node.faults] == ["/rear has been silent"]

    node.start("/rear", replace(CLOUD, width=9), reliable=False)
    node.wait(lambda: "bad message on /rear" in node.problems.causes and not node.faults)
    node.stop("/rear")
    node.samples.clear()
    node.start("/rear", CLOUD)
    node.wait(lambda: {sweep.unit for sweep in node.got(Sweep)} == {0, 1})


def test_the_successor_of_a_topic_that_has_gone_is_named(graph):
    node = Listener(graph, {})
    node.start("/first", CLOUD)
    node.wait(lambda: node.got(Sweep))
    node.stop("/first")
    node.start("/second", CLOUD)
    node.wait(
        lambda: "topics.lidar=/second" in node.problems.causes.get("a sensor is not used", "")
    )


@pytest.mark.parametrize("namespace", ["/unit7", "/unit7/depth_perception"])
def test_the_robots_namespace_is_found_however_it_was_given(graph, namespace):
    node = rclpy.create_node("node", namespace=namespace, context=graph.probe.context)
    assert str(robot_namespace(node)) == "/unit7"
    node.destroy_node()


def test_choices_are_listed_and_calibration_arrives_latched_or_not(graph):
    node = Listener(graph, {})
    info = standard.camera_info(HEAD, Camera(4, 2, 5, 5, 2, 1))
    node.start("/camera/camera_info", info, once=True, latched=True)
    node.start("/tf_static", standard.transforms([Transform(0, "a", "b", np.eye(4))]))
    for topic in ("/camera/image", "/other/image"):
        node.start(topic, standard.image(HEAD, np.zeros((2, 4), np.uint8), "mono8"))
    node.wait(lambda: "topics.image=/camera/image or topics.image=/other/image" in node.faults[0])

    node.stop("/other/image")
    node.wait(lambda: node.got(Lens) and node.got(Transform))
    assert node.got(Transform)[0].static
