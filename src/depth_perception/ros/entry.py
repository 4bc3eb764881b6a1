"""How a stage's process begins. Nothing slow is imported before Ctrl-C has a quiet way out."""

import os
import signal
from time import monotonic
from typing import Any


def run_stages(name: str, *stages: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    from depth_perception.ros.process import run_node

    def host(node: Any) -> None:
        created_s = monotonic()
        from depth_perception.ros.host import Host  # Meanwhile DDS discovers the graph.

        Host(node, stages, created_s).spin()

    run_node(name, host)
