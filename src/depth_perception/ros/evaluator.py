"""Replays a bag through the running nodes, scores what they publish and writes the report."""

import logging
from pathlib import Path

from rclpy.node import Node

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.offline import score_bag
from depth_perception.evaluation.report import headline, write_report
from depth_perception.evaluation.sources import open_source
from depth_perception.evaluation.thresholds import breaches, parse_thresholds
from depth_perception.files import output_folder
from depth_perception.ros.parameters import declare_settings
from depth_perception.ros.replay import Replay


def evaluate(node: Node) -> None:
    config = declare_settings(node)
    path, out = config.evaluation.bag, config.evaluation.out
    if not path or not out:
        raise PerceptionError("set the parameters evaluation.bag and evaluation.out")
    limits = parse_thresholds(config.evaluation.fail_if)

    def log_progress(done: int, total: int) -> None:
        node.get_logger().info(f"replayed {done} of {total} frames", throttle_duration_sec=5)

    with output_folder(Path(out), replaces="replay") as folder:
        if config.evaluation.predictions:  # There is nothing for the nodes to do.
            score = score_bag(Path(path), config, log_progress)
        else:
            with open_source(Path(path), config) as (source, config):
                score = Replay(node, config, source, check=lambda: None).run(log_progress)
        write_report(folder, [score])
    log = logging.getLogger("depth_perception")
    log.info("%s; wrote %s", headline(score), Path(out, "report.html"))
    if breached := breaches(limits, [score]):
        raise PerceptionError("; ".join(breached))
