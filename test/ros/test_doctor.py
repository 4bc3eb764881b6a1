import sys
from itertools import count

import numpy as np

from depth_perception.geometry.poses import pose
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import serialize
from depth_perception.ros.ports import message_class, qos

MAIN = "from depth_perception.cli.main import main; main()"


def test_doctor_describes_a_live_rig_and_only_listens(graph):
    def publisher(topic, kind, profile):
        return graph.probe.create_publisher(message_class(kind), topic, profile)

    static = publisher("/tf_static", "tf2_msgs/msg/TFMessage", qos(1, latched=True))
    mount = Transform(0, "base_link", "laser", pose(np.eye(3), (0, 0, 2)))
    static.publish(serialize(standard.transforms([mount])))
    lidar = publisher("/points", "sensor_msgs/msg/PointCloud2", qos(5, reliable=False))
    imu = publisher("/imu", "sensor_msgs/msg/Imu", qos(5))
    records = standard.point_records(np.random.default_rng(0).uniform(2, 9, (50, 3)))
    doctor = graph.run([sys.executable, "-c", MAIN, "doctor"])
    stamps_ns, published = count(10**15, 10**8), set()

    def sense():
        now_ns = next(stamps_ns)
        lidar.publish(serialize(standard.point_cloud(standard.header(now_ns, "laser"), records)))
        behind = standard.header(now_ns - 500 * 10**9, "base_link")
        imu.publish(serialize(standard.imu(behind, np.array([0, 0, 9.8]), np.zeros(3))))
        for topic, _ in graph.probe.get_topic_names_and_types():
            senders = graph.probe.get_publishers_info_by_topic(topic)
            published.update(topic for sender in senders if sender.node_name.endswith("doctor"))
        graph.spin(0.1)
        return doctor.poll() is not None

    graph.wait(sense)
    text = " ".join(doctor.log.read_text().split())
    assert doctor.returncode == 3, text
    assert "10.0 best effort lidar, 50 returns a sweep" in text
    assert "lidar base_link -> laser" in text
    assert "FAULT the stamps of /imu are" in text and "behind those of /points" in text
    assert "vehicle.launch.py lidar:=/points imu:=/imu motion.imu_time_offset_s:=" in text
    assert published <= {"/parameter_events"}  # Which rclpy gives every node.
