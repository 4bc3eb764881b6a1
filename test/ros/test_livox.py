"""Livox's CustomMsg over DDS, from a message package that is built as the driver's is."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from sensors.test_livox import CLOUD, POINT

NAME = "livox_ros_driver2"
PACKAGE = f"""<package format="3"><name>{NAME}</name><version>0.0.0</version>
<description>Types</description><maintainer email="a@example.invalid">Tests</maintainer>
<license>None</license><member_of_group>rosidl_interface_packages</member_of_group></package>"""
BUILD = f"""
cmake_minimum_required(VERSION 3.22)
project({NAME})
foreach(package ament_cmake rosidl_default_generators std_msgs)
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({NAME} msg/CustomPoint.msg msg/CustomMsg.msg DEPENDENCIES std_msgs)
include("{Path(__file__).parents[2]}/cmake/prune_includes.cmake")
ament_package()
"""
DRIVER = f"""
import rclpy
from {NAME}.msg import CustomMsg, CustomPoint

rclpy.init()
node = rclpy.create_node("driver")
publisher = node.create_publisher(CustomMsg, "/livox/lidar", 5)
points = [CustomPoint(x=9.0, y=n / 100, z=1.0, reflectivity=80) for n in range(201)]
cloud = CustomMsg(point_num=len(points), points=points)
cloud.header.frame_id = "base_link"

def send():
    cloud.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(cloud)

node.create_timer(0.1, send)
rclpy.spin(node)
"""


@pytest.mark.skipif(
    not (find_spec("ament_package") and find_spec("rosidl_generator_c") and shutil.which("cmake")),
    reason="needs ROS's message generators",
)
def test_a_custom_message_is_found_by_type_and_mapped(graph, tmp_path, monkeypatch):
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    (source / "msg").mkdir(parents=True)
    files = {"msg/CustomPoint.msg": POINT, "msg/CustomMsg.msg": CLOUD}
    for name, text in (files | {"package.xml": PACKAGE, "CMakeLists.txt": BUILD}).items():
        (source / name).write_text(text)
    options = {"BUILD_TESTING": "OFF", "CMAKE_INSTALL_PREFIX": prefix, "PYTHON_INSTALL_DIR": "site"}
    options |= {"Python3_EXECUTABLE": sys.executable}
    defined = [f"-D{name}={value}" for name, value in options.items()]
    subprocess.run(["cmake", "-S", source, "-B", tmp_path / "build", *defined], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build", "--target", "install"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(prefix / "site"), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"), prepend=os.pathsep)

    evidence = graph.listen("evidence", "depth_perception/msg/Evidence")
    graph.run([sys.executable, "-c", DRIVER])
    graph.start("depth_node", {"motion.source": "none"})
    graph.wait(lambda: evidence)
    rays_m = np.reshape(evidence[0].rays_m, (-1, 3))
    assert len(rays_m) > 10 and rays_m[:, 1].max() == pytest.approx(2, abs=0.1)
    np.testing.assert_allclose(rays_m[:, ::2] / (9, 1), 1, atol=0.01)
