"""How a stage's process begins. Nothing slow is imported before Ctrl-C has a quiet way out."""

import os
import signal


def run_stages(name: str, *stages: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    from depth_perception.ros.host import Host
    from depth_perception.ros.process import run_node

    run_node(name, lambda node: Host(node, stages).spin())
