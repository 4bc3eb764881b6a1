"""Which topic carries what, in a bag or a live graph, and how its messages are decoded."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Any

from depth_perception.config import AUTO, NONE, Config, Topics, words
from depth_perception.errors import PerceptionError
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.sensors import calibration, clouds, images, livox, motion, ranges

Sample = (
    images.Picture | Lens | clouds.Sweep | motion.Imu | motion.Odometry | ranges.Range | Transform
)

# By role. The image stands before the CameraInfo, which is chosen to match it.
TYPES = {
    "image": ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"),
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "lidar": ("sensor_msgs/msg/PointCloud2", *livox.TYPES),
    "imu": ("sensor_msgs/msg/Imu",),
    "odometry": ("nav_msgs/msg/Odometry",),
    "range": ("sensor_msgs/msg/Range",),
    "tf": ("tf2_msgs/msg/TFMessage",),
    "tf_static": ("tf2_msgs/msg/TFMessage",),
}
_OFFSETS = {
    "image": "camera.time_offset_s",
    "lidar": "lidar.time_offset_s",
    "imu": "motion.imu_time_offset_s",
    "odometry": "motion.time_offset_s",
    "tf": "motion.time_offset_s",
}
_FURTHER_OFFSETS = "lidar.further_offsets_s"
_OPTIONAL = ("imu", "odometry", "range")
_DESKEWED = re.compile("deskew|undistort|compensated|cloud_registered")
_OWN_OUTPUT = "/depth_perception/"
_NOT_A_PICTURE = ("depth", "compressedDepth", "disparity")


@dataclass(frozen=True)
class Input:
    role: str
    topic: str
    type: str
    unit: int = 0  # Counts the LiDARs

    @property
    def key(self) -> str:
        """Its name among the inputs: the role, and from the second LiDAR on, "lidar 2"."""
        return input_key(self.role, self.unit)


def input_key(role: str, unit: int) -> str:
    return f"{role} {unit + 1}" if unit else role


def named_topics(wanted: Topics) -> dict[str, str]:
    """The topics that the settings name, by key."""
    return {
        input_key(role, unit): name
        for role, setting in wanted
        if setting not in (AUTO, NONE)
        for unit, name in enumerate(setting.split(","))
    }


def choose_inputs(available: Mapping[str, str], wanted: Topics) -> dict[str, Input]:
    """By key, from topic names and their types. A role that nothing fills is left out."""
    chosen: dict[str, Input] = {}
    for role, types in TYPES.items():
        setting = getattr(wanted, role, AUTO)
        offered = sorted(topic for topic, kind in available.items() if kind in types)
        if setting == AUTO:
            topics = _only(role, likely(role, offered, chosen))
        else:
            topics = [] if setting == NONE else [_called(n, offered) for n in setting.split(",")]
        for unit, topic in enumerate(topics):
            if topic and topic not in topics[:unit]:
                chosen[input_key(role, unit)] = Input(role, topic, available[topic], unit)
    return chosen


def _called(name: str, topics: list[str]) -> str:
    """Empty if none is."""
    by_name = {topic.strip("/"): topic for topic in topics}
    return by_name.get(name.strip("/")) or by_name.get(f"{name.strip('/')}/compressed", "")


def _only(role: str, topics: list[str]) -> list[str]:
    if len(topics) < 2:
        return topics
    choices = [*topics, ",".join(topics)] if role == "lidar" else topics
    options = " or ".join(f"topics.{role}={choice}" for choice in choices)
    if role not in _OPTIONAL:
        raise PerceptionError(f"more than one {role} topic; set {options}")
    _warn_once(f"more than one {role} topic, so none is used; set {options}")
    return []


@cache
def _warn_once(text: str) -> None:
    logging.getLogger(__name__).warning(text)


def likely(role: str, topics: list[str], chosen: Mapping[str, Input]) -> list[str]:
    """The topics of the right type that could be meant."""
    topics = [topic for topic in topics if _OWN_OUTPUT not in topic]
    if role in ("tf", "tf_static"):
        named = [topic for topic in topics if topic.rpartition("/")[2] == role]
        return [f"/{role}"] if f"/{role}" in named else named
    if role == "image":
        topics = [t for t in topics if not set(t.split("/")) & set(_NOT_A_PICTURE)]
        topics = [t for t in topics if not t.endswith("/zstd")] or topics
        return [t for t in topics if not (t.endswith("/compressed") and t[:-11] in topics)]
    if role == "camera_info":
        if "image" not in chosen:
            return []
        folders = PurePosixPath("/", chosen["image"].topic).parents
        topics = [t for t in topics if _may_calibrate(t, chosen["image"].topic)]
        for folder in folders:  # The nearest wins; beside the image comes before below it.
            below = [t for t in topics if PurePosixPath("/", t).is_relative_to(folder)]
            if below:
                return [t for t in below if PurePosixPath("/", t).parent == folder] or below
    if role in _OPTIONAL and len(topics) > 1:
        conventional = [t for t in topics if t.endswith(("imu/data", "/odometry/filtered"))]
        return conventional or topics
    return topics


def _may_calibrate(camera_info: str, image: str) -> bool:
    """One in another branch, such as /stereo/right for /stereo/left, is another camera's."""
    theirs = PurePosixPath("/", camera_info).parent
    ours = PurePosixPath("/", image.removesuffix("/compressed")).parent
    return ours.is_relative_to(theirs) or theirs.is_relative_to(ours) or ours.name == theirs.name


def offset_setting(key: str) -> str | None:
    """The setting that moves this input's stamps."""
    return _OFFSETS.get(key, _FURTHER_OFFSETS if key.startswith("lidar") else None)


def offset_ns(key: str, config: Config) -> int:
    """What `decode` adds to this input's stamps."""
    if (setting := offset_setting(key)) == _FURTHER_OFFSETS:
        further_s = dict(enumerate(words(config.lidar.further_offsets_s), start=1))
        return round(float(further_s.get(_unit(key), config.lidar.time_offset_s)) * SECOND_NS)
    return round(float(attrgetter(setting)(config)) * SECOND_NS) if setting else 0


def decode(key: str, message: Any, inputs: Mapping[str, Input], config: Config) -> list[Sample]:
    """What one message of `inputs[key]` says, with its stamps on the common clock."""
    samples = _decode(key, message, inputs, config)
    by_ns = offset_ns(key, config)
    return [_later(sample, by_ns) for sample in samples] if by_ns else samples


def _unit(key: str) -> int:
    return int(key.partition(" ")[2] or 1) - 1


def _later(sample: Sample, by_ns: int) -> Sample:
    if isinstance(sample, motion.Odometry):
        return replace(sample, link=replace(sample.link, stamp_ns=sample.link.stamp_ns + by_ns))
    return sample if isinstance(sample, Lens) else replace(sample, stamp_ns=sample.stamp_ns + by_ns)


def _decode(key: str, message: Any, inputs: Mapping[str, Input], config: Config) -> list[Sample]:
    match role := key.partition(" ")[0]:
        case "image":
            if path := config.camera.calibration:
                lens = _lens(calibration.camera_info(path), inputs, config)
                return [images.decode_picture(message), lens]
            return [images.decode_picture(message)]
        case "camera_info" if not config.camera.calibration:
            return [_lens(message, inputs, config)]
        case "lidar":
            cloud = livox.point_cloud(message) if isinstance(message, bytes) else message
            sweep = replace(clouds.decode_sweep(cloud), unit=_unit(key))
            done = key in inputs and _DESKEWED.search(inputs[key].topic)
            return [replace(sweep, time_s=None) if done else sweep]
        case "imu":
            return [motion.decode_imu(message)]
        case "odometry":
            return [motion.decode_odometry(message)]
        case "range":
            return list(ranges.decode_range(message))
        case "tf" | "tf_static":
            return list(motion.decode_transforms(message, static=role == "tf_static"))
    return []


def _lens(camera_info: Any, inputs: Mapping[str, Input], config: Config) -> Lens:
    setting = config.camera.images
    by_name = setting == AUTO and images.is_rectified(inputs["image"].topic)
    return images.decode_lens(camera_info, rectified=by_name or setting == "rectified")
