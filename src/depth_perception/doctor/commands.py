"""Which topics are examined, and the commands that run the rig on them."""

import shlex
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from depth_perception.config import AUTO, PRESETS, Config
from depth_perception.doctor.findings import Section
from depth_perception.doctor.sources import SENSORS, Source
from depth_perception.errors import PerceptionError
from depth_perception.sensors.topics import TYPES, Input, choose_inputs, likely

_MOST_COMMANDS = 12


def choices(source: Source, config: Config) -> list[dict[str, str]]:
    """Ways to settle the topics that `auto` cannot, as settings. The first takes every LiDAR."""
    options = []
    for role in SENSORS:
        offered = sorted(name for name, topic in source.topics.items() if topic.type in TYPES[role])
        found = likely(role, offered, {}) if getattr(config.topics, role) == AUTO else []
        named = [",".join(found), *found] if role == "lidar" else found
        options.append([{f"topics.{role}": name} for name in named] if found[1:] else [{}])
    return [camera | lidar for camera, lidar in product(*options)]


def inputs_of(source: Source, config: Config) -> dict[str, Input]:
    return choose_inputs({name: it.type for name, it in source.topics.items()}, config.topics)


def commands(
    source: Source, config: Config, config_file: str | None, settings: Mapping[str, str]
) -> Section:
    """`settings` are those beyond the file's: the user's own, and what the checks call for."""
    ways = choices(source, config)
    section = Section("Commands" if len(ways) == 1 else "Commands, one for each choice of sensors")
    preset = "uav" if config.vehicle.flies else "vehicle"
    if config_file and config_file not in PRESETS:
        config_file = str(Path(config_file).expanduser().absolute())
    runs = []
    for way in ways[:_MOST_COMMANDS]:
        values = {**settings, **way}
        launch = ["ros2", "launch", "depth_perception", f"{preset}.launch.py"]
        launch += [f"config:={config_file}"] if config_file and config_file != preset else []
        try:
            pinned = _pinned(inputs_of(source, config.updated(way)))
        except PerceptionError as error:
            section.note(f"with {', '.join(way.values())}, there is {error}")
            continue
        launch += [f"{_argument(n)}:={value}" for n, value in (pinned | values).items() if value]
        launch += ["use_sim_time:=true"] if "/clock" in source.topics else []
        section.table.append([shlex.join(launch)])
        if source.path:
            run = ["depth-perception", "run", str(source.path.absolute()), "--out", "out/run"]
            run += ["--config", config_file] if config_file else []
            runs.append(run + [word for n, v in values.items() for word in ("--set", f"{n}={v}")])
    section.table += [[shlex.join(run)] for run in runs]
    if ways[_MOST_COMMANDS:]:
        section.note(f"{len(ways) - _MOST_COMMANDS} more choices are left out")
    if not config_file and any(topic.type in TYPES["range"] for topic in source.topics.values()):
        section.note("these are for a vehicle on the ground; for one that flies, add --config uav")
    return section


def _pinned(inputs: Mapping[str, Input]) -> dict[str, str]:
    """Named, a sensor that fails to start is reported, and one that is added is not mistaken."""
    topics: dict[str, list[str]] = {}
    for source in inputs.values():
        if not source.role.startswith("tf"):
            topics.setdefault(f"topics.{source.role}", []).append("/" + source.topic.lstrip("/"))
    return {setting: ",".join(names) for setting, names in topics.items()}


def _argument(setting: str) -> str:
    return "model" if setting == "model.name" else setting.removeprefix("topics.")
