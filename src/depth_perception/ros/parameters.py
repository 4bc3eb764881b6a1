"""The settings as ROS parameters."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from depth_perception.config import SETTINGS, Config, limits, read_yaml
from depth_perception.errors import PerceptionError

_OF_ROS_ITSELF = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_settings(node: Node) -> Config:
    """The node must have declared its overrides automatically.

    They pass through `Config` first, which names a misspelt one and takes 5 for 5.0.
    """
    _refuse_unmatched_sections(node)
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(_OF_ROS_ITSELF)
    }
    config = Config().updated(given)
    for name, value in config.flat().items():
        if name in given:
            node.undeclare_parameter(name)
        node.declare_parameter(name, value, _descriptor(SETTINGS[name]), ignore_override=True)
    return config


def _refuse_unmatched_sections(node: Node) -> None:
    """ROS passes over a section that has the node's name without its namespace."""
    full = node.get_fully_qualified_name()
    for path in (after for flag, after in pairwise(sys.argv) if flag == "--params-file"):
        try:
            sections = read_yaml(Path(path))
        except PerceptionError:  # ROS has taken it, so `launch` wrote it, with tags of its own.
            continue
        for name, section in sections.items():
            ours = name.strip("/") in (node.get_name(), "depth_perception")
            if ours and "ros__parameters" in section and f"/{name.strip('/')}" != full:
                raise PerceptionError(f"{path}: ROS ignores '{name}:'; write '/**:' or '{full}:'")


def _descriptor(field: FieldInfo) -> Any:
    descriptor = ParameterDescriptor(description=field.description, read_only=True)
    if ends := limits(field):
        low, high = ends
        if field.annotation is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
    elif choices := get_args(field.annotation):
        descriptor.additional_constraints = f"One of: {', '.join(choices)}"
    return descriptor
