"""A process that plays a vehicle on a plain, and drives as it is advised.

JSON on /robot sets its attributes. Its images hold disparity in red, as the toy network reads it.
"""

import json
import time
from functools import partial

import numpy as np
import rclpy
from mapping.yard import CAMERA, SENSOR_M, Yard, box

from depth_perception.geometry.poses import BODY_FROM_OPTICAL, pose
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import make, serialize
from depth_perception.ros.lasting_node import LastingNode
from depth_perception.ros.ports import message_class, qos

TICK_S, SENSE_TICKS, TOP_MPS = 0.02, 5, 3.0
SIGNATURE_NS = 123  # The last digits of its sensors' stamps, and never of its clock.
POSTS = [box((x, x + 1), (y, y + 1), (0, 4)) for x in range(12, 30, 4) for y in (-9, -5, 4, 8)]


class Robot:
    def __init__(self, node):
        self.node, self.publishers, self.ticks = node, {}, 0
        self.muted, self.clock_s, self.sideways_m, self.among_posts = [], 0, 0.0, False
        self.x_m, self.advised_mps, self.speed_mps, self.advised_at_s = 0.0, 0.0, 0.0, 0.0
        self.parked, self.noisy, self.moved_at_s = False, False, time.time()
        self.clouds = [
            standard.point_records(points_m)
            for points_m in (Yard(*boxes).placed().sweep.points_m[::3] for boxes in ([], POSTS))
        ]
        self.rgb = np.full((CAMERA.height, CAMERA.width, 3), 128, "u1")
        self.rgb[..., 0] = np.clip(3 * (np.arange(CAMERA.height)[:, None] - CAMERA.cy), 0, 255)
        self.rgb[..., 1] = np.random.default_rng(0).integers(100, 160, self.rgb.shape[:2])
        mounts = {"lidar": np.eye(4), "imu": np.eye(4), "eye": BODY_FROM_OPTICAL}
        at_sensor = pose(np.eye(3), SENSOR_M)
        links = [Transform(0, "base_link", name, at_sensor @ m) for name, m in mounts.items()]
        self.send("/tf_static", standard.transforms(links))
        self.listen("/robot", "std_msgs/msg/String", self.obey)
        advice = "depth_perception/msg/SpeedAdvice"
        self.listen("/depth_perception/speed_advice", advice, self.heed)
        node.create_timer(TICK_S, self.tick)

    def listen(self, topic, kind, callback):
        profile = qos(5, latched=topic == "/robot")
        self.node.create_subscription(message_class(kind), topic, callback, profile)

    def obey(self, message):
        vars(self).update(json.loads(message.data))

    def heed(self, advice):
        self.advised_mps, self.advised_at_s = min(advice.speed_mps, TOP_MPS), time.time()

    def send(self, topic, message):
        if topic in self.muted:
            return
        if topic not in self.publishers:
            kind, latched = message_class(message.__msgtype__), topic == "/tf_static"
            self.publishers[topic] = self.node.create_publisher(
                kind, topic, qos(5, latched=latched)
            )
        self.publishers[topic].publish(serialize(message))

    def tick(self):
        now_s = time.time()
        elapsed_s, self.moved_at_s = now_s - self.moved_at_s, now_s
        wanted_mps = 0 if self.parked or now_s - self.advised_at_s > 0.5 else self.advised_mps
        self.speed_mps += np.clip(wanted_mps - self.speed_mps, -4 * elapsed_s, 4 * elapsed_s)
        self.x_m += self.speed_mps * elapsed_s
        stamp_ns = round((now_s + self.clock_s) * 1e6) * 1000 + SIGNATURE_NS
        self.send("/clock", make("rosgraph_msgs/Clock", standard.header(stamp_ns + 1, "").stamp))
        place = pose(np.eye(3), (self.x_m, self.sideways_m, 0))
        self.send("/tf", standard.transforms([Transform(stamp_ns, "odom", "base_link", place)]))
        at_rest = np.array([0, 0, 9.81]), np.zeros(3)
        self.send("/imu", standard.imu(standard.header(stamp_ns, "imu"), *at_rest))
        self.ticks += 1
        if self.ticks % SENSE_TICKS == 0:
            cloud, head = self.clouds[self.among_posts], standard.header(stamp_ns, "eye")
            if self.noisy:
                cloud["z"][0] += np.random.default_rng(self.ticks).normal(0, 1e-4)
            self.send("/points", standard.point_cloud(standard.header(stamp_ns, "lidar"), cloud))
            self.send("/camera_info", standard.camera_info(head, CAMERA))
            self.rgb[0, 0] = self.ticks % 251  # Or it would pass for a frozen camera.
            self.send("/image", standard.image(head, self.rgb, "rgb8"))


if __name__ == "__main__":
    rclpy.init()
    node = Robot(LastingNode(partial(rclpy.create_node, "robot"))).node
    while True:
        node.spin_once(TICK_S)
        node.rejoin_if_deaf()
