"""What all messages share. Every decoder takes rclpy and rosbags messages alike."""

from typing import Any

from depth_perception.geometry.transforms import SECOND_NS


def stamp_ns(header: Any) -> int:
    return int(header.stamp.sec) * SECOND_NS + int(header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """Without the leading slash of ROS 1."""
    return frame_id.strip().lstrip("/")
