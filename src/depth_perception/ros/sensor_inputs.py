"""Finding the sensors in a live graph, and listening to them."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from time import monotonic
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from depth_perception.config import AUTO, NONE, Config, Topics
from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import Transform
from depth_perception.messages.outputs import OUTPUTS
from depth_perception.ros.ports import LOSSLESS, Ports, message_class, qos, robot_namespace
from depth_perception.sensors.calibration import camera_info
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.silence import Silence
from depth_perception.sensors.topics import (
    TYPES,
    Input,
    Sample,
    choose_inputs,
    decode,
    named_topics,
)

_log = logging.getLogger(__name__)
_DISCOVERY_S = 1.5  # Choosing sooner would take the first of two cameras for the only one.
_STEADY = ("image", "lidar", "imu", "odometry", "range")


class SensorInputs:
    def __init__(
        self,
        node: Node,
        ports: Ports,
        config: Config,
        problems: Problems,
        on_sample: Callable[[Sample], None],
        created_s: float,
    ) -> None:
        """`created_s` is when the node joined the graph, on the monotonic clock."""
        self._node, self._ports, self._config = node, ports, config
        self._problems, self._on_sample = problems, on_sample
        if config.camera.calibration:
            camera_info(config.camera.calibration)  # A bad file ends the node at its start.
        self._robot = robot_namespace(node)
        self._wanted = {role: self._within_robot(setting) for role, setting in config.topics}
        self._named = named_topics(Topics(**self._wanted))
        self._own = {node.resolve_topic_name(o.topic) for some in OUTPUTS.values() for o in some}
        self._started_s = created_s
        self._silence = Silence()
        self._refusal = ""
        self._collect_imu: Callable[[], None] = lambda: None
        self._heard_both_ways: set[str] = set()
        self.inputs: dict[str, Input] = {}
        for role in ("tf", "tf_static"):
            self._listen(Input(role, f"/{role}", TYPES[role][0]))

    def discover(self) -> None:
        """Subscribe to the sensors that have appeared since the last call."""
        self._meet_other_durability()
        undecided = [r for r, name in self._wanted.items() if name == AUTO and r not in self.inputs]
        missing = [key for key in (*self._named, *undecided) if key not in self.inputs]
        if not missing or (undecided and monotonic() < self._started_s + _DISCOVERY_S):
            return
        settled = {
            role: self.inputs[role].topic
            for role, name in self._wanted.items()
            if name == AUTO and role in self.inputs
        }
        try:
            found = choose_inputs(self._published(), Topics(**self._wanted | settled))
            for key in (key for key in found if key in missing):
                if key != "camera_info" or "image" in found:
                    self._listen(found[key])
                    _log.info("%s: %s", key, found[key].topic)
            self._refusal = ""
            self._name_latecomers()
        except PerceptionError as error:
            self._refusal = str(error)
            self._problems.add("no input chosen", error)

    def _name_latecomers(self) -> None:
        """A second camera or LiDAR that starts after the choice is not passed over in silence."""
        try:
            optional = dict.fromkeys(("imu", "odometry", "range"), NONE)
            found = choose_inputs(self._published(), Topics(**self._wanted | optional))
        except PerceptionError as error:
            self._problems.notice("a sensor is not used", str(error))
            return
        for key in ("image", "lidar"):
            used, other = self.inputs.get(key), found.get(key)
            if used and other and used != other and not self._node.count_publishers(used.topic):
                cause = f"{used.topic} has gone; restart with topics.{key}={other.topic}"
                self._problems.add("a sensor is not used", cause)

    def faults(self) -> list[str]:
        """Sensors that are missing or silent. Ask several times a second."""
        self._collect_imu()
        faults = [
            f"{topic} has been silent for {silent_s:.1f} s"
            for topic, silent_s in self._silence.overdue(monotonic()).items()
        ]
        if self._refusal:
            return [*faults, self._refusal]
        faults += [
            f"nothing publishes {name}"
            for key, name in self._named.items()
            if key not in self.inputs
        ]
        if not any(source.role in ("image", "lidar") for source in self.inputs.values()):
            faults.append("no camera or LiDAR topic has been found")
        return faults

    def _within_robot(self, setting: str) -> str:
        if setting in (AUTO, NONE):
            return setting
        return ",".join(str(self._robot / name) for name in setting.split(","))

    def _published(self) -> dict[str, str]:
        """In a robot's namespace, other robots' sensors count only if they are named."""
        named = tuple(self._named.values())
        return {
            topic: kinds[0]
            for topic, kinds in self._node.get_topic_names_and_types()
            if (PurePosixPath(topic).is_relative_to(self._robot) or topic.startswith(named))
            and topic not in self._own
            and self._node.count_publishers(topic)
        }

    def _listen(self, source: Input) -> None:
        role = source.role
        if role == "tf_static":
            profile = qos(100, latched=True)
        elif self._config.evaluation.lock_step:
            profile = qos(LOSSLESS)
        else:  # Best effort connects to every publisher. The mailboxes skip, and count it.
            profile = qos(10 if role in ("image", "lidar") else 200, reliable=False)
        receive = partial(self._receive, source)
        # A turn of the executor takes a millisecond, and an IMU can wait for another sensor's.
        wakes = role != "imu" or self._config.evaluation.lock_step
        collect = self._ports.subscribe(source.topic, source.type, profile, receive, wakes=wakes)
        if not wakes:
            self._collect_imu = collect
        self.inputs[source.key] = source
        if role in _STEADY:
            self._silence.expect(source.topic, monotonic())

    def _meet_other_durability(self) -> None:
        """Some drivers latch their one CameraInfo, and some players do not latch /tf_static."""
        for role, latched in (("camera_info", True), ("tf_static", False)):
            if role not in self.inputs or role in self._heard_both_ways:
                continue
            source = self.inputs[role]
            publishers = self._node.get_publishers_info_by_topic(source.topic)
            if any(_latches(publisher.qos_profile) == latched for publisher in publishers):
                self._heard_both_ways.add(role)
                kind, receive = message_class(source.type), partial(self._receive, source)
                profile = qos(100, reliable=latched, latched=latched)
                self._node.create_subscription(kind, source.topic, receive, profile)

    def _receive(self, source: Input, message: Any) -> None:
        if source.role != "imu":
            self._collect_imu()
        if source.role in _STEADY:
            self._silence.heard(source.topic, monotonic())
        try:
            samples = decode(source.key, message, self.inputs, self._config)
        except Exception as error:  # Whatever is wrong with this one, the next may be fine.
            self._problems.add(f"bad message on {source.topic}", error)
            return
        if source.role == "tf" and self._holds_odometry(samples):
            self._silence.heard(source.topic, monotonic())
        for sample in samples:
            self._on_sample(sample)

    def _holds_odometry(self, links: list[Sample]) -> bool:
        """Other links may be sent only when they change. One of the publishers is this node."""
        odom = self._config.frames.odom
        return (
            self._config.motion.source in (AUTO, "tf")
            and any(isinstance(link, Transform) and link.parent == odom for link in links)
            and self._node.count_publishers("/tf") > 1
        )


def _latches(profile: Any) -> bool:
    return bool(
        profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        and profile.reliability == ReliabilityPolicy.RELIABLE
    )
