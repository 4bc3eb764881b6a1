"""How a node's process begins. Nothing slow is imported before Ctrl-C has a quiet way out."""

import os
import signal
from collections.abc import Callable
from time import monotonic
from typing import Any


def run_stages(name: str, *stages: str) -> None:
    def host(node: Any) -> None:
        created_s = monotonic()
        from depth_perception.ros.host import Host  # Meanwhile DDS discovers the graph.

        Host(node, stages, created_s).spin()

    enter(name, host)


def enter(name: str, body: Callable[[Any], None]) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    from depth_perception.ros.process import run_node

    run_node(name, body)
