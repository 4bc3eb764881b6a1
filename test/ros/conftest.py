import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import rclpy
import yaml

from depth_perception.ros.isolation import private_environment
from depth_perception.ros.lasting_node import LastingNode
from depth_perception.ros.ports import message_class, qos


class Graph:
    """A ROS domain of one test's own, with real node processes and a probe node to watch them."""

    def __init__(self, folder):
        self._folder = folder
        self._context = rclpy.Context()
        rclpy.init(context=self._context, args=[])
        # A node that is killed can leave its readers deaf, and the probe is one.
        self.lasting = LastingNode(partial(rclpy.create_node, "probe", context=self._context))
        self._processes = []

    @property
    def probe(self):
        return self.lasting.node

    def start(self, node, settings=None):
        """`node` is a name or a command; `settings` has dotted names.

        The process's `log` is the path of all that it prints.
        """
        stem = self._folder / f"node-{len(self._processes)}"
        parameters = {"/**": {"ros__parameters": {"model.name": "none", **(settings or {})}}}
        stem.with_suffix(".yaml").write_text(yaml.safe_dump(parameters))
        if isinstance(node, str):
            node = [sys.executable, "-m", f"depth_perception.ros.{node}"]
        return self.run([*node, "--ros-args", "--params-file", stem.with_suffix(".yaml")])

    def run(self, command):
        log = self._folder / f"process-{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
        process.log = log
        self._processes.append(process)
        return process

    def listen(self, topic, kind, *, latched=False):
        """The list that the messages will land in. `topic` is within /depth_perception."""
        messages = []
        name = topic if topic.startswith("/") else f"/depth_perception/{topic}"
        profile = qos(1000, latched=latched)
        self.lasting.create_subscription(message_class(kind), name, messages.append, profile)
        return messages

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.lasting.spin_once(left)

    def wait(self, condition, timeout_s=150):
        end = time.monotonic() + timeout_s
        while not (outcome := condition()):
            logs = "" if time.monotonic() < end else [p.log.read_text() for p in self._processes]
            assert logs == "", "\n".join(logs)
            self.lasting.spin_once(0.02)
            self.lasting.rejoin_if_deaf()
        return outcome

    def finish(self, process):
        """Its exit status."""
        self.wait(lambda: process.poll() is not None)
        return process.returncode

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
        for process in self._processes:
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        self.probe.destroy_node()
        self._context.shutdown()


@pytest.fixture
def graph(tmp_path, monkeypatch):
    environment = {"AMENT_PREFIX_PATH": os.environ.get("AMENT_PREFIX_PATH", sys.prefix)}
    with private_environment() as private:
        for name, value in (environment | private | {"ROS_HOME": str(tmp_path / "ros")}).items():
            monkeypatch.setenv(name, value)
        graph = Graph(tmp_path)
        yield graph
        graph.close()
