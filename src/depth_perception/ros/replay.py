"""Playing a bag to the running nodes, and scoring what they publish."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from rclpy.node import Node

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.map_scores import keep_last
from depth_perception.evaluation.score import Score
from depth_perception.evaluation.scorer import Scorer
from depth_perception.evaluation.sources import Source, played
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.messages import standard
from depth_perception.messages.depth import decode_depth
from depth_perception.messages.labels import decode_labels
from depth_perception.messages.maps import decode_elevation, decode_voxels
from depth_perception.messages.outputs import OUTPUTS
from depth_perception.messages.typestore import make, serialize
from depth_perception.recordings.offline import OnProgress
from depth_perception.recordings.reader import Record
from depth_perception.ros.graph_watch import GraphWatch
from depth_perception.ros.host import STAGES
from depth_perception.ros.isolation import is_local
from depth_perception.ros.ports import END_TOPIC, LOSSLESS, Ports, qos, results_qos
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.clouds import Echo, Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import decode_odometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.topics import TYPES, offset_ns

_METRICS_TOPIC = "evaluation/metrics"
_WARM_UP_FRAMES = 2
_MOST_SENT = 200
_NAMING_S = 20.0
_LISTEN_S = 4.0  # An older node may be found only by its next announcement, up to 3 s on.
_LIVOX_DUST = np.uint8(0b100)


class Replay:
    def __init__(self, node: Node, config: Config, bag: Source, check: Callable[[], None]) -> None:
        """`check` raises if the nodes are known to have ended."""
        if not config.evaluation.allow_network and not is_local(os.environ):
            raise PerceptionError(
                "a replay could reach a live robot here; use evaluate.launch.py, or set "
                "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST (ROS_LOCALHOST_ONLY=1 on Humble)"
            )
        self._node, self._config, self._bag = node, config, bag
        self._scorer = Scorer(bag, config)
        self._ports = ports = Ports(node)
        self._graph = GraphWatch(node, ports, check)
        self._parts: dict[int, dict[str, Any]] = defaultdict(dict)
        self._sent_s: dict[int, float] = {}  # When each image and sweep went out, by its stamp
        self._labels: dict[bool, Any] = {}  # The latest image, and under True its classes
        self._depth_at_s = monotonic()

        self._topics = {
            key: f"/{key}" if key.startswith("tf") else "/" + source.topic.lstrip("/")
            for key, source in bag.inputs.items()
            if not (source.role == "lidar" and config.evaluation.no_lidar)
        }
        for key, topic in self._topics.items():
            role = bag.inputs[key].role
            depth = 2 if role in ("image", "lidar") else 100
            sent = TYPES[role][0] if role == "lidar" else bag.inputs[key].type  # See `_cloud`.
            ports.advertise(topic, sent, qos(depth, latched=role == "tf_static"))
        ports.advertise("/clock", "rosgraph_msgs/msg/Clock", qos(1))
        ports.advertise(END_TOPIC, "std_msgs/msg/Header", qos(1))
        ports.advertise(_METRICS_TOPIC, "depth_perception/msg/Metrics", qos(1, latched=True))

        profile = results_qos(10, lock_step=config.evaluation.lock_step)
        for output in OUTPUTS[DepthMap]:
            if (part := output.topic.removeprefix("depth/")) not in ("points", "preview"):
                ports.subscribe(output.topic, output.type, profile, partial(self._collect, part))
        for kind, decode in ((ElevationGrid, decode_elevation), (VoxelGrid, decode_voxels)):
            output = OUTPUTS[kind][0]
            take = partial(self._take_map, output.topic.partition("/")[0], decode)
            ports.subscribe(output.topic, output.type, profile, take)
        labels, classes = OUTPUTS[LabelMap][:2]
        for output in (labels, classes):
            take = partial(self._take_labels, output is classes)
            ports.subscribe(output.topic, output.type, profile, take)
        odometry = OUTPUTS[Pose][0]
        ports.subscribe(odometry.topic, odometry.type, qos(LOSSLESS), self._take_pose)

    def run(self, on_progress: OnProgress) -> Score:
        lock_step, graph = self._config.evaluation.lock_step, self._graph
        listened_s = monotonic() + _LISTEN_S
        graph.connect(STAGES, [self._node.resolve_topic_name(t) for t in self._topics.values()])
        while monotonic() < listened_s:
            graph.spin(0.05)
        self._check_graph()
        problems, time_ns, wall_from_bag_s = Problems(), 0, None
        for record in played(self._bag, problems):
            if record is None:
                self._end(time_ns)
                wall_from_bag_s = None
            # In real time too, the first frames wait: they build engines and compile kernels.
            elif lock_step or wall_from_bag_s is None or self._scorer.published < _WARM_UP_FRAMES:
                self._send(record)
                graph.settle(lossy=not lock_step)
                wall_from_bag_s = monotonic() - record.time_ns / 1e9
            else:
                while (wait_s := wall_from_bag_s + record.time_ns / 1e9 - monotonic()) > 0:
                    graph.spin(wait_s)
                self._send(record)
                graph.spin(0)
            time_ns = record.time_ns if record else time_ns
            on_progress(self._scorer.images, self._bag.count("image"))
        of_nodes = [text for progress in graph.nodes.values() for text in progress.problems]
        peak_mb = sum(progress.peak_memory_mb for progress in graph.nodes.values())
        return self._scorer.score(problems.summary() + of_nodes, peak_mb)

    def _check_graph(self) -> None:
        for name, progress in self._graph.nodes.items():
            if progress.lock_step != self._config.evaluation.lock_step:
                raise PerceptionError(f"{name} must have the evaluator's evaluation.lock_step")
        # A publisher is discovered before the name of its node is.
        deadline_s = monotonic() + _NAMING_S
        while strangers := self._strangers():
            named = [each for each in strangers if "UNKNOWN" not in each[0]]
            if named or monotonic() > deadline_s:
                name, topic = (named or strangers)[0]
                raise PerceptionError(
                    f"{name} publishes {topic} here, as a live robot would; "
                    "replay in a ROS domain of its own"
                )
            self._graph.spin(0.05)

    def _strangers(self) -> list[tuple[str, str]]:
        """The other nodes that publish a sensor's topic, each with that topic."""
        ours = {*self._graph.nodes, self._node.get_name()}
        return [
            (publisher.node_name, topic)
            for topic in {*self._topics.values(), "/tf"}
            for publisher in self._node.get_publishers_info_by_topic(topic)
            if publisher.node_name not in ours
        ]

    def _end(self, time_ns: int) -> None:
        lossy = not self._config.evaluation.lock_step
        self._scorer.withhold(None)
        self._graph.settle(lossy=lossy)
        self._ports.send(END_TOPIC, serialize(standard.header(time_ns, "")))
        self._graph.settle(lossy=lossy)
        self._scorer.end()

    def _send(self, record: Record) -> None:
        given = self._scorer.withhold(record)
        clock = make("rosgraph_msgs/Clock", standard.header(record.time_ns, "").stamp)
        self._ports.send("/clock", serialize(clock))
        if not given:
            return
        first = given[0]
        key = record.input.key
        data = self._cloud(first, key) if isinstance(first, Sweep) else self._bag.as_cdr(record)
        if isinstance(first, Sweep | Picture):
            self._sent_s[first.stamp_ns] = monotonic()
            keep_last(self._sent_s, _MOST_SENT)
        self._ports.send(self._topics[key], data)

    def _cloud(self, sweep: Sweep, key: str) -> bytes:
        """A message that decodes to this very sweep. The nodes add the time offset themselves."""
        fields = {"time": sweep.time_s, "ring": sweep.ring}
        if sweep.echo is not None:
            fields["intensity"] = (sweep.echo == Echo.NORMAL).astype(np.float32)
            fields["tag"] = (sweep.echo == Echo.TAGGED) * _LIVOX_DUST
        present = {name: values for name, values in fields.items() if values is not None}
        head = standard.header(sweep.stamp_ns - offset_ns(key, self._config), sweep.frame)
        return serialize(
            standard.point_cloud(head, standard.point_records(sweep.points_m, **present))
        )

    def _take_pose(self, message: Any) -> None:
        self._scorer.add(decode_odometry(message).link)

    def _take_labels(self, are_classes: bool, message: Any) -> None:
        self._labels[are_classes] = message
        if len(self._labels) == 2 and len({stamp_ns(m.header) for m in self._labels.values()}) == 1:
            self._scorer.add(decode_labels(self._labels.pop(False), self._labels.pop(True)))

    def _take_map(self, name: str, decode: Callable[[Any], object], message: Any) -> None:
        if sent_s := self._sent_s.get(stamp_ns(message.header)):
            self._scorer.timing[f"{name}_latency_s"] = monotonic() - sent_s
        self._scorer.add(decode(message))

    def _collect(self, part: str, message: Any) -> None:
        stamp = stamp_ns(message.header)
        self._parts[stamp][part] = message
        if depth := decode_depth(self._parts[stamp]):
            for done in [earlier for earlier in self._parts if earlier <= stamp]:
                del self._parts[done]
            before_s, self._depth_at_s = self._depth_at_s, monotonic()
            self._scorer.timing["frame_s"] = self._depth_at_s - before_s
            self._scorer.add(depth)
            figures = self._scorer.running()
            head = standard.header(depth.stamp_ns, depth.frame)
            values = (self._scorer.frames, list(figures), np.array(list(figures.values())))
            self._ports.send(
                _METRICS_TOPIC, serialize(make("depth_perception/Metrics", head, *values))
            )
