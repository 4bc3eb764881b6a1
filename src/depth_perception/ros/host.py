"""A node that runs some or all of the stages."""

import faulthandler
from collections.abc import Callable, Sequence
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import Any

import numpy as np
import rclpy
from rclpy.clock import Clock, ClockType

from depth_perception.depth.depth_map import DepthMap
from depth_perception.geometry.transforms import Transform
from depth_perception.inference.loader import check_models
from depth_perception.mapping.evidence import Evidence
from depth_perception.mapping.grids import ElevationGrid, VoxelGrid
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.speed import SpeedAdvice
from depth_perception.messages import standard
from depth_perception.messages.maps import decode_elevation, decode_evidence
from depth_perception.messages.outputs import OUTPUTS
from depth_perception.messages.typestore import make, serialize
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.snapshot import save_snapshot
from depth_perception.ros.advice_timer import AdviceTimer
from depth_perception.ros.depth_stage import DepthStage
from depth_perception.ros.diagnostics import Diagnostics
from depth_perception.ros.heartbeat import Heartbeat
from depth_perception.ros.lasting_node import LastingNode
from depth_perception.ros.map_stages import ElevationStage, OccupancyStage
from depth_perception.ros.parameters import declare_settings
from depth_perception.ros.ports import (
    END_TOPIC,
    PROGRESS_TOPIC,
    Ports,
    message_class,
    qos,
    results_qos,
)
from depth_perception.ros.respawn import is_respawned
from depth_perception.ros.sensor_inputs import SensorInputs
from depth_perception.ros.services import offer
from depth_perception.ros.worker import Worker
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.level_frame import LevelFrame
from depth_perception.sensors.topics import Sample

STAGES = ("depth", "elevation", "occupancy")
_RESULTS = {
    "depth": (Pose, Transform, DepthMap, LabelMap, Evidence),
    "elevation": (ElevationGrid,),
    "occupancy": (VoxelGrid, Hazards, SpeedAdvice),
}
_TICK_S, _DISCOVERY_S, _STUCK_S = 0.1, 0.25, 30.0


class Host:
    """A result goes straight to the stages in this process, and by its topics to the others."""

    def __init__(self, node: LastingNode, stages: Sequence[str], created_s: float) -> None:
        self._node, self._stages = node, stages
        config = node.keep(declare_settings)
        self._lock_step = config.evaluation.lock_step
        self._pipeline = pipeline = Pipeline(config)
        self._ports = Ports(node)
        self._workers: list[Worker[Any]] = []
        self._failure: Exception | None = None
        self._is_faulty = False
        self._takers: dict[type, list[Callable[[Any], None]]] = {Evidence: [], ElevationGrid: []}
        self._diagnostics = Diagnostics(node, pipeline.problems)
        kind = message_class("depth_perception/msg/Progress")
        self._progress = node.create_publisher(kind, PROGRESS_TOPIC, qos(1))
        self._depth: tuple[DepthStage, SensorInputs] | None = None
        self._advice: AdviceTimer | None = None
        self._heartbeat = Heartbeat(node, stages) if len(stages) == 1 else None
        for stage in stages:
            self._ports.advertise_results(*_RESULTS[stage], lossless=self._lock_step)

        parts = (pipeline, self._publish, self._worker)
        if "occupancy" in stages:
            occupancy = OccupancyStage(*parts)
            self._takers[Evidence].append(occupancy.put)
            self._takers[ElevationGrid].append(occupancy.put)
            self._advice = AdviceTimer(node, pipeline, self._publish)
            self._takers[Hazards] = [self._advice.put]
            folder = Path(config.occupancy.save_folder)
            offer(node, "save_maps", lambda: str(save_snapshot(folder, *occupancy.maps)))
            if "elevation" not in stages:
                self._subscribe(ElevationGrid, decode_elevation)
        if "elevation" in stages:
            self._takers[Evidence].append(ElevationStage(*parts).put)
        if "depth" in stages:
            check_models(config)
            if is_respawned():
                pipeline.witness.doubt_start()
            depth = DepthStage(*parts)
            put = depth.put if self._lock_step else self._with_level_frame(depth.put)
            sensors = SensorInputs(node, self._ports, config, pipeline.problems, put, created_s)
            self._depth = depth, sensors
            self._ports.subscribe(
                END_TOPIC, "std_msgs/msg/Header", qos(1), lambda _: depth.put(None)
            )
            offer(node, "reset_maps", self._reset_maps)
        else:
            self._subscribe(Evidence, decode_evidence)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        node.create_timer(_TICK_S, self._tick, clock=steady)
        if self._depth:
            node.create_timer(_DISCOVERY_S, self._depth[1].discover, clock=steady)

    def spin(self) -> None:
        while rclpy.ok():
            self._node.spin_once(_TICK_S)
            if self._is_faulty and self._node.rejoin_if_deaf():
                self._pipeline.problems.add("rejoined DDS", "its shared-memory port was lost")
            if self._failure:
                self._diagnostics.publish([str(self._failure)], [], {})
                raise self._failure
            self._report_progress()

    def _with_level_frame(self, put: Callable[[Sample], None]) -> Callable[[Sample], None]:
        level = LevelFrame(self._pipeline.config)
        self._takers[Pose] = [level.take_pose]

        def take(sample: Sample) -> None:
            if isinstance(sample, Transform):
                if level.is_own(sample):
                    return
                if link := level.follow(sample):
                    self._ports.send("/tf", serialize(standard.transforms([link])))
            put(sample)

        return take

    def _reset_maps(self) -> str:
        self._pipeline.witness.reset()
        return "the maps start afresh with the next sweep or image"

    def _worker(self, work: Callable[[list[Any]], None]) -> Worker[Any]:
        self._workers.append(Worker(work, self._on_failure, inline=self._lock_step))
        return self._workers[-1]

    def _on_failure(self, failure: Exception) -> None:
        self._failure = self._failure or failure

    def _subscribe(self, kind: type, decode: Callable[[Any], object]) -> None:
        output = OUTPUTS[kind][0]
        profile = results_qos(2, lock_step=self._lock_step)
        self._ports.subscribe(output.topic, output.type, profile, lambda m: self._hand(decode(m)))

    def _publish(self, result: object) -> None:
        self._hand(result)
        if isinstance(result, Hazards) and self._advice and not self._lock_step:
            result = self._advice.aged(result)
        self._ports.publish(result)

    def _hand(self, result: object) -> None:
        for take in self._takers.get(type(result), ()):
            take(result)

    def _tick(self) -> None:
        self._ports.serve_late_readers()
        if not self._lock_step:  # Stuck in native code, it ends with its stacks, to be respawned.
            faulthandler.dump_traceback_later(_STUCK_S, exit=True)
        errors = self._heartbeat.beat() if self._heartbeat else []
        warnings, skipped = [], {}
        if self._depth:
            depth, sensors = self._depth
            errors += sensors.faults() + depth.faults()
            warnings, skipped = [depth.notice], depth.dropped()
        if self._advice:
            errors.append(self._advice.fault)
            warnings.append(self._advice.warning)
        # In lock-step this thread does the work, so everything seems silent and stale.
        self._is_faulty = any(errors) and not self._lock_step
        self._diagnostics.publish(errors if self._is_faulty else [], warnings, skipped)

    def _report_progress(self) -> None:
        if not self._progress.get_subscription_count():
            return
        received = dict(self._ports.received)
        # Twice, because work may pass to a worker that has just been asked.
        busy = any(worker.busy for worker in self._workers * 2)
        sent, readers = dict(self._ports.sent), self._ports.readers()
        progress = make(
            "depth_perception/Progress",
            node=self._node.get_name(),
            stages=list(self._stages),
            lock_step=self._lock_step,
            busy=busy,
            peak_memory_mb=getrusage(RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
            problems=self._pipeline.problems.summary(),
            input_topics=list(received),
            received=np.array(list(received.values()), np.uint64),
            output_topics=list(sent),
            sent=np.array(list(sent.values()), np.uint64),
            readers=np.array([readers[topic] for topic in sent], np.uint64),
        )
        self._progress.publish(serialize(progress))
