"""The nodes over DDS: start-up, rates, latency, overload and endurance.

The player and the readers run in this process, on the same cores. See docs/benchmarks-nodes.md.
"""

import os
import signal
import struct
import sys
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import monotonic
from typing import Annotated

import numpy as np
import psutil
import rclpy
import typer
from rclpy.executors import SingleThreadedExecutor

from depth_perception.config import Config
from depth_perception.geometry.poses import interpolate, pose
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.evidence import Evidence
from depth_perception.messages import standard
from depth_perception.messages.outputs import OUTPUTS, available
from depth_perception.messages.typestore import serialize
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.ros.isolation import private_environment
from depth_perception.ros.ports import PROGRESS_TOPIC, message_class, qos
from depth_perception.ros.process import create_node, start_ros
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.images import Picture
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record
from depth_perception.tuning import tune_process

FRAMES = 6
ONE, THREE = ["perception"], ["depth", "elevation", "occupancy"]
SHOWN = ("depth/status", "elevation/grid", "occupancy/grid", "obstacles")


class Player:
    """Plays a bag's first frames forwards and backwards, with raw images and poses on /tf."""

    def __init__(self, path):
        self.node, self._executor = create_node("player"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._messages, self._poses, self.way_m = defaultdict(list), [], 0.0
        pipeline = Pipeline(Config())
        with Bag(path, Config()) as bag:
            for each in bag.records(pipeline.problems):
                message = bag.message(each)
                if isinstance(picture := next(iter(each.samples), None), Picture):
                    message = standard.image(message.header, picture.rgb().copy(), "rgb8")
                self._messages[each.input.role].append(message)
                sensed = [item for sample in each.samples for item in pipeline.sense(sample)]
                self._poses += [it.link.parent_from_child for it in sensed if isinstance(it, Pose)]
                if len(self._poses) > FRAMES:
                    break
        links = message_class("tf2_msgs/msg/TFMessage")
        self._static = self.node.create_publisher(links, "/tf_static", qos(1, latched=True))
        self._static.publish(serialize(self._messages["tf_static"][0]))
        self._moving = self.node.create_publisher(links, "/tf", qos(100))
        self._sensors = {
            role: self.node.create_publisher(
                message_class(self._messages[role][0].__msgtype__), f"/{role}", qos(2)
            )
            for role in ("camera_info", "image", "lidar")
        }
        self.counts, self.ages_s, self.statuses, self.progress = Counter(), [], [], []

    def read(self, everything):
        def take(topic, message):
            self.counts[topic] += 1
            if topic == "depth/status":
                self.statuses.append(message)
                self.ages_s.append((self._now_ns() - stamp_ns(message.header)) / 1e9)

        for output in (o for kind in OUTPUTS if kind is not Evidence for o in available(kind)):
            if everything or output.topic in ("depth/status", "obstacles"):
                self.node.create_subscription(
                    message_class(output.type),
                    output.topic,
                    lambda message, topic=output.topic: take(topic, message),
                    qos(2),
                    raw=output.topic != "depth/status",
                )

    def received(self, topic):
        """By the node that has the sensors, once all has arrived."""
        kind = message_class("depth_perception/msg/Progress")
        reader = self.node.create_subscription(kind, PROGRESS_TOPIC, self.progress.append, qos(9))
        self._spin(monotonic() + 1.5)
        self.node.destroy_subscription(reader)
        last = [each for each in self.progress if "depth" in each.stages][-1]
        return last.received[list(last.input_topics).index(topic)]

    def play(self, frames, rate_hz, step_m=0.0, until=lambda: False):
        """With `step_m`, it alternates two frames and drives on by that much each time."""
        self.counts.clear()
        del self.ages_s[:], self.statuses[:]
        start_s = monotonic()
        for number in range(frames):
            self.way_m, now_ns = self.way_m + step_m, self._now_ns()
            # As a pendulum swings, since a sudden reversal is a jump of the odometry.
            swing = (1 - np.cos(now_ns / 1e9 * 2.0)) / 2 * (FRAMES - 1) * (not step_m)
            whole = int(swing)
            place = interpolate(*self._poses[whole : whole + 2], swing - whole)
            place = pose(np.eye(3), (self.way_m, 0, 0)) @ place
            link = Transform(now_ns, "odom", "base_link", place)
            self._moving.publish(serialize(standard.transforms([link])))
            for role, publisher in self._sensors.items():
                message = self._messages[role][number % 2 if step_m else round(swing)]
                message.header = standard.header(now_ns, message.header.frame_id)
                # The very same cloud or image would pass for a frozen sensor's.
                if role == "lidar":
                    message.data = message.data.copy()
                    message.data[:: message.point_step] += 1
                elif role == "image":
                    message.data[message.step * (message.height // 2) :][:30] += 17
                publisher.publish(serialize(message))
            self._spin(start_s + (number + 1) / rate_hz)
            if until():
                break
        return monotonic() - start_s

    def _now_ns(self):
        return self.node.get_clock().now().nanoseconds

    def _spin(self, until_s):
        self._executor.spin_once(timeout_sec=0)
        while (left_s := until_s - monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)


@contextmanager
def running(path, layout, model, *settings, read_all=True):
    """A warm player, the node processes, and the seconds from their start to the first depth."""
    player = Player(path)
    player.read(read_all)
    options = [word for each in (f"model.name:={model}", *settings) for word in ("-p", each)]
    options = ["--ros-args", *options, "--log-level", "fatal"]
    modules = [f"depth_perception.ros.{name}_node" for name in layout]
    processes = [psutil.Popen([sys.executable, "-m", each, *options]) for each in modules]
    try:
        first_s = player.play(6000, 10, until=lambda: player.statuses)
        player.play(6000, 10, until=lambda: player.counts["obstacles"] > 20)
        yield player, processes, first_s
    finally:
        for process in processes:
            process.send_signal(signal.SIGINT)
        psutil.wait_procs(processes)
        player.node.destroy_node()


def keep_up(title, path, layout, model):
    with running(path, layout, model) as (player, _, first_s):
        taken_s = player.play(100, 10)
        rates = " | ".join(f"{player.counts[topic] / taken_s:.1f}" for topic in SHOWN)
        latency_ms = 1000 * np.median(player.ages_s)
        print(f"| {title} | {model} | {len(layout)} | {first_s:.1f} | {rates} | {latency_ms:.0f} |")


@contextmanager
def imu_at(rate_hz):
    node, ended = create_node("imu"), Event()
    publisher = node.create_publisher(message_class("sensor_msgs/msg/Imu"), "/imu", qos(10))
    at_rest = standard.imu(standard.header(0, "base_link"), np.array([0, 0, 9.81]), np.zeros(3))
    cdr = serialize(at_rest)  # Stamped in place, to leave the cores to the node.

    def play():
        due_s = monotonic()
        while not ended.wait((due_s := due_s + 1 / rate_hz) - monotonic()):
            stamp = struct.pack("<iI", *node.get_clock().now().seconds_nanoseconds())
            publisher.publish(cdr[:4] + stamp + cdr[12:])

    (thread := Thread(target=play)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        node.destroy_node()


def overload(path):
    """Images come at three times the rate at which the node can estimate depth."""
    with running(path, ONE, "compact", read_all=False) as (player, _, _):
        rate_hz = 30.0
        for _ in range(3):
            rate_hz = 3 / player.play(round(3 * rate_hz), rate_hz) * len(player.statuses)
        taken_s = player.play(sent := round(8 * rate_hz), rate_hz)
        first, *_, last = player.statuses
        frame_s, done = taken_s / len(player.statuses), len(player.statuses)
        middle, high = np.percentile(player.ages_s, [50, 95]) / frame_s
        print(
            f"Overload: {sent} images at {sent / taken_s:.0f} Hz, {done} estimated, "
            f"{last.dropped_frames - first.dropped_frames} counted as skipped; a frame takes "
            f"{1000 * frame_s:.0f} ms, and latency is {middle:.2f} frames (95%: {high:.2f})"
        )


def large_images(path):
    with running(path, ONE, "none", read_all=False) as (player, _, _):
        before = player.received("/image")
        taken_s = player.play(300, 30)
        arrived = player.received("/image") - before
        print(f"1920x1200 rgb8 at {300 / taken_s:.1f} Hz: {arrived} of 300 arrived")


def endurance(path, frames):
    with running(path, ONE, "compact") as (player, (process,), _):
        print("| Frames | km | Resident MB | CPU ms a depth frame | Hz |")
        for part in range(1, 7):
            before_s = sum(process.cpu_times()[:2])
            taken_s, done = player.play(frames // 6, 15, step_m=0.7), len(player.statuses)
            cpu_ms = 1000 * (sum(process.cpu_times()[:2]) - before_s) / done
            print(
                f"| {part * frames // 6} | {player.way_m / 1000:.1f} | "
                f"{process.memory_info().rss / 1e6:.0f} | {cpu_ms:.0f} | {done / taken_s:.1f} |"
            )


def main(
    data: Annotated[Path, typer.Option(envvar="DEPTH_PERCEPTION_TEST_DATA")],
    parts: Annotated[str, typer.Argument()] = "rates,imu,overload,large,endurance",
    frames: int = 6000,
):
    tune_process()
    sys.stdout.reconfigure(line_buffering=True)
    kitti = data / "bags" / "kitti_no_odometry"
    with private_environment() as environment, TemporaryDirectory() as folder:
        os.environ.update(environment)
        start_ros([])

        def mine(width, height, lidar, rings=64):
            if not (path := Path(folder, f"{width}-{lidar}-{rings}")).exists():
                path.mkdir()
                record(Drive("mine", 101, lidar, rings, width, height), FRAMES + 2, path)
            return path

        if "rates" in parts:
            print(f"| Input | Model | Processes | First depth, s | {' | '.join(SHOWN)} | ms |")
            for layout in (ONE, THREE):
                keep_up("KITTI, 64 rings", kitti, layout, "none")
                keep_up("640x480, 32 rings", mine(640, 480, "spinning", 32), layout, "compact")
                keep_up("1920x1200, Livox-like", mine(1920, 1200, "livox"), layout, "none")
        if "imu" in parts:
            keep_up("KITTI, no IMU", kitti, ONE, "none")
            for rate_hz in (200, 400):
                with imu_at(rate_hz):
                    keep_up(f"KITTI, IMU at {rate_hz} Hz", kitti, ONE, "none")
        if "overload" in parts:
            overload(mine(640, 480, "spinning", 32))
        if "large" in parts:
            large_images(mine(1920, 1200, "livox"))
        if "endurance" in parts:
            endurance(mine(320, 200, "spinning", 32), frames)
    rclpy.shutdown()


if __name__ == "__main__":
    typer.run(main)
