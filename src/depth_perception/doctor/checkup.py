"""All the checks of a bag or a live graph."""

from collections.abc import Mapping
from dataclasses import dataclass

from depth_perception.arrays import Bytes
from depth_perception.config import AUTO, Config
from depth_perception.doctor.commands import choices, commands, inputs_of
from depth_perception.doctor.findings import Section
from depth_perception.doctor.placement import check_mounting, check_transforms
from depth_perception.doctor.sources import SENSORS, Source
from depth_perception.doctor.survey import Survey
from depth_perception.doctor.timing import Timing, check_clocks
from depth_perception.doctor.transport import profile_fix
from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.inference.card import find_card
from depth_perception.inference.export import can_export, is_exported
from depth_perception.inference.loader import other_models
from depth_perception.sensors.clocks import CLOCK_GAP, pose_series
from depth_perception.sensors.topics import TYPES, named_topics

_LOSS_NOTED, _LOSS_FAULTED = 0.05, 0.3
_SLOWEST_HZ = 2.0
# A few of these happen to a sound rig too, where a stretch starts and ends.
_LOSSES = ("image dropped", "sweep dropped", "image without LiDAR", "range dropped", CLOCK_GAP)
_CALIBRATE = (
    "publish CameraInfo beside it, or set camera.calibration to a calibration file; "
    "topics.image=none does without the camera"
)


@dataclass(frozen=True)
class Checkup:
    sections: list[Section]
    pictures: dict[str, Bytes]  # RGB, by name


def check_rig(
    source: Source, config: Config, config_file: str | None, overrides: Mapping[str, str]
) -> Checkup:
    """`config` has been made from the other two, which the commands repeat."""
    sensors = Section("Sensors")
    ways = choices(source, config)
    examined = config.updated(ways[0])
    if ways[1:]:
        taken = " and ".join(f"{name}={value}" for name, value in ways[0].items())
        sensors.note(
            f"there is a choice of sensors, which has to be made; {taken} is examined here",
            "take one of the commands below; `doctor --set` examines another choice",
        )
    try:
        survey = Survey(inputs_of(source, examined), examined)
    except PerceptionError as error:
        sensors.fault(str(error))
        return Checkup([_topics(source, Survey({}, config)), sensors], {})
    survey.read(source)
    _check_presence(sensors, source, survey)
    _check_streams(sensors, source, survey)
    mounting, pictures = check_mounting(survey)
    clocks = check_clocks(_timings(survey), survey.inputs, source.late_ns, examined)
    if source.refusal and not clocks.has_fault:
        clocks.fault(source.refusal)
    if source.path is None and "/clock" not in source.topics:
        _check_own_clock(clocks, survey)
    sections = [_topics(source, survey), sensors, clocks, check_transforms(survey)]
    _check_problems(sensors, survey, explained=any(section.has_fault for section in sections))
    sections.append(mounting)
    if source.is_rig and survey.inputs.keys() & SENSORS:
        fixes = {n: v for s in sections for found in s.findings for n, v in found.settings.items()}
        sections.append(commands(source, config, config_file, {**overrides, **fixes}))
    return Checkup([it for it in sections if it.table or it.findings], pictures)


def _topics(source: Source, survey: Survey) -> Section:
    section = Section(f"Topics of {source.path or 'the live graph'}")
    keys = {it.topic: key for key, it in survey.inputs.items()}
    section.table.append(("TOPIC", "TYPE", "MESSAGES", "HZ", "QOS", "USED AS"))
    for name, topic in sorted(source.topics.items()):
        key = keys.get(name, "")
        timing = survey.timings.get(key)
        rate_hz = (timing.rate_hz if timing else None) or topic.rate_hz
        count = "-" if topic.count is None else str(topic.count)
        rate = f"{rate_hz:.1f}" if rate_hz and key != "tf_static" else "-"
        use = ", ".join(filter(None, (key, survey.contents.get(key))))
        kind = topic.type.replace("/msg/", "/")
        section.table.append((name, kind, count, rate, topic.qos or "-", use))
    for file, damage in source.damage.items():
        section.note(f"{file} {damage}; what survives is read, and results are marked partial")
    return section


def _check_presence(section: Section, source: Source, survey: Survey) -> None:
    inputs = survey.inputs
    for key, name in named_topics(survey.config.topics).items():
        if key not in inputs:
            kinds = TYPES[key.partition(" ")[0]]
            others = ", ".join(n for n, topic in source.topics.items() if topic.type in kinds)
            section.fault(f"there is no {key} topic {name}", others and f"take one of {others}")
    if not inputs.keys() & SENSORS:
        how = "record them" if source.path else "start their drivers, in this ROS_DOMAIN_ID"
        section.fault("there are neither camera images nor LiDAR sweeps", how)
    elif "image" not in inputs:
        section.note("there is no camera: the maps come from LiDAR alone, and there is no depth")
    elif "lidar" not in inputs:
        _check_camera_alone(section, survey.config)
    if "image" in inputs and not survey.has_lens:
        section.fault(f"there is no valid CameraInfo for {inputs['image'].topic}", _CALIBRATE)


def _check_camera_alone(section: Section, config: Config) -> None:
    section.note("there is no LiDAR: metres come from odometry or a network; see docs/scale.md")
    if config.model.name == AUTO and not is_exported(card := find_card(AUTO)):
        report = section.note if can_export() else section.fault
        report(
            f"without a LiDAR, nothing runs until {card.name} has been fetched and exported",
            f"depth-perception build {card.name}, while there is internet; or {other_models()}",
        )


def _check_streams(section: Section, source: Source, survey: Survey) -> None:
    live = source.path is None
    for key, it in survey.inputs.items():
        timing, report = survey.timings.get(key), section.note
        if key == "tf_static" and live and "latched" not in source.topics[it.topic].qos:
            section.fault(f"{it.topic} is not latched", "publish it reliable and transient local")
        elif not survey.heard[key]:
            report = section.fault if it.role in SENSORS else section.note
            if live:
                fix = f"see that it is running; if its messages are large, {profile_fix()}"
                report(f"{it.topic} has a publisher, but nothing arrives", fix)
            else:
                report(f"{it.topic} is silent in every part of the bag that was sampled")
        elif timing and timing.rate_hz and it.role in SENSORS:
            if (lost := timing.lost_share) > _LOSS_NOTED:
                report = section.fault if live and lost > _LOSS_FAULTED else section.note
                report(f"{lost:.0%} of the messages of {it.topic} are missing", profile_fix())
            if timing.rate_hz < _SLOWEST_HZ:
                section.note(f"at {timing.rate_hz:.1f} Hz, {it.topic} is too slow to drive on")


def _check_problems(section: Section, survey: Survey, *, explained: bool) -> None:
    """What the nodes would log, less the losses that are `explained` by a fault that is known."""
    problems = survey.problems
    fewest = min((survey.heard[key] for key in SENSORS if survey.heard[key]), default=1)
    for kind, count in problems.counts.items():
        if kind in _LOSSES and (explained or count < fewest / 4):
            continue
        lost = (kind in _LOSSES and kind != "range dropped") or kind.startswith("bad message")
        grave = kind == "image unusable" or (lost and count >= fewest / 2)
        report = section.fault if grave else section.note
        report(f"{kind} ({count}x): {problems.causes[kind]}")
    for kind, cause in problems.notices.items():
        section.note(f"{kind}: {cause}")


def _check_own_clock(section: Section, survey: Survey) -> None:
    lags_s = [survey.timings[key].lag_ns / SECOND_NS for key in SENSORS if key in survey.timings]
    if lags_s and abs(lag_s := min(lags_s, key=abs)) > survey.config.planner.stale_s:
        section.note(
            f"the sensors' stamps are {lag_s:+.3f} s behind this machine's clock, so maps may be "
            "taken for stale, here or by the planner",
            "synchronise the clocks; for a bag, play it with --clock",
        )


def _timings(survey: Survey) -> dict[str, Timing]:
    """Of poses, only those that will be used: localisation in a map may well run late."""
    timings = dict(survey.timings)
    sensor = survey.frames.get("lidar") or survey.frames.get("image") or survey.config.frames.base
    key, frame = pose_series(survey.tree, sensor, survey.config) or ("", "")
    if key != "odometry":
        timings.pop("odometry", None)
    if key == "tf" and frame in survey.link_timings:
        timings[key] = survey.link_timings[frame]
    return timings
