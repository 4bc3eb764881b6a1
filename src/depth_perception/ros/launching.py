"""What the launch files are made of."""

import atexit
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from depth_perception import NAMESPACE
from depth_perception.config import Config, EvaluationConfig, Topics, load_config
from depth_perception.evaluation.scorer import as_given
from depth_perception.evaluation.sources import open_source
from depth_perception.files import check_output
from depth_perception.inference.loader import check_models
from depth_perception.ros.isolation import private_environment
from depth_perception.ros.respawn import respawn_environment
from depth_perception.ros.rviz import write_layout
from launch import LaunchContext, LaunchDescription

# Launch argument: the setting that it overrides when it is not empty.
_SETTINGS = {
    **{role: f"topics.{role}" for role in Topics.model_fields},
    "model": "model.name",
    "segmenter": "semantics.model",
}
_EVALUATION = {
    name: f"evaluation.{name}"
    for name in EvaluationConfig.model_fields
    if name not in ("bag", "out", "lock_step", "allow_network")
}
_SWITCH = ["true", "false", "True", "False"]


def live_launch(preset: str) -> LaunchDescription:
    sim_time = DeclareLaunchArgument(
        "use_sim_time", default_value="false", choices=_SWITCH, description="Follow /clock"
    )
    return LaunchDescription(
        [*_arguments(preset, _SETTINGS), sim_time, OpaqueFunction(function=_live, args=[preset])]
    )


def evaluation_launch() -> LaunchDescription:
    own = [
        DeclareLaunchArgument("bag", description="The bag or data set to replay"),
        DeclareLaunchArgument("out", default_value="out/evaluation", description="Report's folder"),
        DeclareLaunchArgument(
            "lock_step", default_value="true", choices=_SWITCH, description="Or in real time"
        ),
    ]
    shared = _arguments("vehicle", _SETTINGS | _EVALUATION)
    return LaunchDescription([*own, *shared, OpaqueFunction(function=_evaluation)])


def _arguments(preset: str, settings: dict[str, str]) -> list[DeclareLaunchArgument]:
    texts = {
        "config": (preset, "A preset (vehicle, uav) or a YAML file of settings"),
        "namespace": ("", f"The robot's; topics go under NAMESPACE/{NAMESPACE}"),
        **{name: ("", f"Overrides the setting {setting}") for name, setting in settings.items()},
    }
    switches = {"rviz": "Start RViz", "split": "Run each stage in a process of its own"}
    return [
        *(DeclareLaunchArgument(n, default_value=v, description=d) for n, (v, d) in texts.items()),
        *(
            DeclareLaunchArgument(name, default_value="false", choices=_SWITCH, description=text)
            for name, text in switches.items()
        ),
    ]


def _live(context: LaunchContext, preset: str) -> list[Any]:
    config = _config(context, _SETTINGS, load_config(preset))
    return _perception(context, config, _is_on(context, "use_sim_time"), {})


def _evaluation(context: LaunchContext) -> list[Any]:
    own = {name: f"evaluation.{name}" for name in ("bag", "out", "lock_step")}
    config = _config(context, _SETTINGS | _EVALUATION | own, Config())
    check_output(Path(config.evaluation.out), replaces="replay")
    with open_source(Path(config.evaluation.bag), config) as (source, _):
        for_nodes = as_given(source.pinned(config))
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    environment = until_exit.enter_context(private_environment())
    print(f"Replaying on localhost with ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}")
    evaluator = _node(context, "evaluator_node", config, False, environment)
    return [*_perception(context, for_nodes, True, environment), evaluator]


def _config(context: LaunchContext, settings: dict[str, str], base: Config) -> Config:
    given = context.launch_configurations
    overrides = {setting: given[name] for name, setting in settings.items() if given[name]}
    overrides |= {name: value for name, value in given.items() if "." in name}
    config = load_config(given["config"], base).updated(overrides)
    check_models(config)
    return config


def _perception(
    context: LaunchContext, config: Config, sim_time: bool, environment: dict[str, str]
) -> list[Node]:
    stages = ("depth", "elevation", "occupancy") if _is_on(context, "split") else ("perception",)
    nodes = [_node(context, f"{stage}_node", config, sim_time, environment) for stage in stages]
    if _is_on(context, "rviz"):
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(write_layout(config, _namespace(context)))],
            parameters=[{"use_sim_time": sim_time}],
            additional_env=environment,
        )
        nodes.append(rviz)
    return nodes


def _node(
    context: LaunchContext, name: str, config: Config, sim_time: bool, environment: dict[str, str]
) -> Node:
    # Without a type, launch would read a text such as "007" or "on" as YAML.
    values = {key: ParameterValue(v, value_type=type(v)) for key, v in config.flat().items()}
    return Node(
        package="depth_perception",
        executable=name,
        namespace=_namespace(context),
        parameters=[{**values, "use_sim_time": sim_time}],
        additional_env=environment or respawn_environment(),
        output="screen",
        on_exit=_end_replay if environment else None,
        respawn=not environment,
        respawn_delay=1.0,
    )


def _end_replay(event: Any, context: LaunchContext) -> list[Shutdown]:
    """A replay ends with any of its nodes. Only an exception makes `ros2 launch` exit with 1."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} failed; its last line says why")
    return [] if context.is_shutdown else [Shutdown(reason="the replay has ended")]


def _namespace(context: LaunchContext) -> str:
    given = context.launch_configurations
    # A parent launch file may have pushed a namespace, and may pass the same one too.
    return str(Path("/", given["namespace"] or given.get("ros_namespace", ""), NAMESPACE))


def _is_on(context: LaunchContext, name: str) -> bool:
    return bool(context.launch_configurations[name].lower() == "true")
