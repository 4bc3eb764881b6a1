"""A replay through a `perception_node` of its own, on a private domain."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import rclpy
import yaml
from rclpy.node import Node

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.score import Score
from depth_perception.evaluation.scorer import as_given
from depth_perception.recordings.offline import OnProgress
from depth_perception.recordings.reader import Bag
from depth_perception.ros.isolation import private_environment
from depth_perception.ros.process import create_node, start_ros
from depth_perception.ros.replay import Replay


def replay_privately(bag: Bag, config: Config, on_progress: OnProgress) -> Score:
    with _private_node("evaluator_node") as node, _perception_node(bag, config) as process:

        def check() -> None:
            if process.poll() is not None:
                raise PerceptionError("perception_node has ended; its last line says why")

        return Replay(node, config, bag, check).run(on_progress)


@contextmanager
def _private_node(name: str) -> Iterator[Node]:
    """Moves this process, and those that it starts, to a private domain."""
    with private_environment() as environment:
        os.environ.update(environment)
        start_ros([])
        node = create_node(name)
        try:
            yield node
        finally:
            node.destroy_node()
            rclpy.shutdown()


@contextmanager
def _perception_node(bag: Bag, config: Config) -> Iterator["subprocess.Popen[bytes]"]:
    with TemporaryDirectory() as folder:
        parameters = Path(folder, "parameters.yaml")
        settings = as_given(bag.pinned(config)).flat()
        parameters.write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
        command = [sys.executable, "-m", "depth_perception.ros.perception_node"]
        with subprocess.Popen([*command, "--ros-args", "--params-file", parameters]) as process:
            try:
                yield process
            finally:
                process.send_signal(signal.SIGTERM)
