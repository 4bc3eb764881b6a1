"""The life of a node's process: start, logging, and a prompt, quiet end."""

import logging
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import rclpy
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from depth_perception import NAMESPACE
from depth_perception.errors import PerceptionError
from depth_perception.files import share_folder
from depth_perception.interrupts import interruptible
from depth_perception.ros.isolation import PROFILE_VARIABLE
from depth_perception.ros.lasting_node import LastingNode
from depth_perception.tuning import tune_process


class _RosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger = get_logger(NAMESPACE)
        # rclpy ties each line of code to one severity.
        if record.levelno >= logging.ERROR:
            logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            logger.warning(record.getMessage())
        else:
            logger.info(record.getMessage())


def start_ros(arguments: list[str] | None = None) -> None:
    # Fast DDS's default shared memory is smaller than one image, and loses most of them.
    os.environ.setdefault(PROFILE_VARIABLE, str(share_folder() / "config" / "fastdds.xml"))
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # The ROS wheels leave it unset.
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rclpy's RCLError
        raise PerceptionError(str(error).partition(", at /")[0]) from None


def create_node(name: str, **options: Any) -> Node:
    return Node(
        name, namespace=NAMESPACE, automatically_declare_parameters_from_overrides=True, **options
    )


def run_node(name: str, body: Callable[[LastingNode], None]) -> NoReturn:
    """Exit with 0 when `body` returns or on Ctrl-C, and with 1 when it fails."""
    log = logging.getLogger("depth_perception")
    log.handlers, log.propagate = [_RosLog()], False
    log.setLevel(logging.INFO)
    tune_process()
    status, node = 1, None
    try:
        with interruptible():
            start_ros()
            node = LastingNode(partial(create_node, name))
            body(node)
        status = 0
    except KeyboardInterrupt:
        status = 0
    except (PerceptionError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    if node:
        node.destroy_node()
    rclpy.try_shutdown()
    sys.stderr.flush()
    # A worker may be deep in a network, and must not meet the interpreter's teardown.
    os._exit(status)
