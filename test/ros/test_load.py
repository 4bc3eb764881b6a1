"""More than the node can take. benchmarks/nodes.py has the timings."""

import re

import numpy as np
from mapping.yard import CAMERA

from depth_perception.files import share_folder
from depth_perception.geometry.camera import Camera
from depth_perception.messages import standard
from depth_perception.messages.typestore import serialize
from depth_perception.ros.ports import PROGRESS_TOPIC, message_class, qos
from depth_perception.sensors.headers import stamp_ns


def test_large_images_arrive_whole_and_the_skipped_ones_are_counted(graph):
    names = ("fastdds.xml", "fastdds_localhost.xml")
    profiles = [(share_folder() / "config" / name).read_text() for name in names]
    assert len({re.search("<segment_size>(.*)<", text)[1] for text in profiles}) == 1

    settings = {"topics.image": "/image", "topics.lidar": "none", "motion.source": "none"}
    graph.start("depth_node", settings | {"model.name": "compact"})
    progress = graph.listen(PROGRESS_TOPIC, "depth_perception/msg/Progress")
    statuses = graph.listen("depth/status", "depth_perception/msg/DepthStatus")
    images, infos = (
        graph.probe.create_publisher(
            message_class(f"sensor_msgs/msg/{kind}"), topic, qos(2, reliable=False)
        )
        for kind, topic in (("Image", "/image"), ("CameraInfo", "/camera_info"))
    )
    camera = Camera(1920, 1200, 8 * CAMERA.fx, 8 * CAMERA.fy, 959.5, 599.5)
    rgb = np.random.default_rng(0).integers(0, 255, (1200, 1920, 3), "u1")

    def received():
        counts = zip(progress[-1].input_topics, progress[-1].received, strict=True)
        return dict(counts).get("/image")

    def send(number):
        head = standard.header(10**12 + number * 10**7, "eye_optical")
        infos.publish(serialize(standard.camera_info(head, camera)))
        images.publish(serialize(standard.image(head, rgb, "rgb8")))
        graph.wait(lambda: received() == number + 1, timeout_s=20)
        return stamp_ns(head)

    graph.wait(lambda: progress and infos.get_subscription_count() and received() == 0)
    graph.spin(0.5)
    last_ns = [send(number) for number in range(40)][-1]
    graph.wait(lambda: statuses and stamp_ns(statuses[-1].header) == last_ns)
    assert statuses[-1].dropped_frames > 0
    assert len(statuses) + statuses[-1].dropped_frames == 40
