"""Every frame of a bag through the pipeline, with no ROS running."""

from collections.abc import Callable, Iterator
from heapq import merge
from operator import itemgetter
from pathlib import Path, PurePosixPath

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.errors import PerceptionError
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.grids import VoxelGrid
from depth_perception.mapping.hazards import Hazards
from depth_perception.mapping.speed import ADVICE_PERIOD_NS, Adviser, SpeedAdvice
from depth_perception.messages import standard
from depth_perception.messages.outputs import NAMESPACE, OUTPUTS, Output, available
from depth_perception.pipeline import Pipeline, Result
from depth_perception.recordings.drive_map import DriveMap
from depth_perception.recordings.reader import Bag, Record
from depth_perception.recordings.tally import Tally, cautions
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.clocks import CLOCK_GAP
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.paths import PlannedPath
from depth_perception.sensors.topics import Sample

# Told how many frames are done, and of how many.
OnProgress = Callable[[int, int], None]
_MOST_ADVICE = 600  # In one gap of a recording; the rest of a longer gap has none.
_MOST_OFF_CLOCK = 0.25  # Of the frames. Fewer may be those of a recorder that stalled.


def run(
    bag: Bag,
    config: Config,
    folder: Path,
    on_progress: OnProgress,
    drive_map: DriveMap | None = None,
) -> list[str]:
    """Make the empty `folder` a bag of what the nodes would publish, and say how that went."""
    pipeline = Pipeline(config)
    pipeline.load_model(has_lidar="lidar" in bag.inputs)
    role, wanted = ("image", DepthMap) if "image" in bag.inputs else ("lidar", VoxelGrid)
    latched = [_topic(out) for outputs in OUTPUTS.values() for out in outputs if out.latched]
    done, anchored, tally = 0, False, Tally()
    with BagWriter(folder, latched) as writer:
        adviser = Adviser(config)
        path = PlannedPath(pipeline.problems, adviser.replanned)
        for time_ns, result in _advised(_results(bag, pipeline, writer, path), adviser, path):
            for output in available(type(result)):
                if message := output.encode(result):
                    writer.write(_topic(output), message, time_ns)
            if drive_map and isinstance(result, Hazards):
                drive_map.add(result)
            if isinstance(result, DepthMap):
                anchored |= result.status.anchors > 0
                tally.add(result.status)
            if isinstance(result, wanted):
                done += 1
                on_progress(done, bag.count(role))
    causes = "; ".join(pipeline.problems.summary())
    if pipeline.problems.counts[CLOCK_GAP] > _MOST_OFF_CLOCK * bag.count(role):
        raise PerceptionError(f"{bag.path}: {pipeline.problems.causes[CLOCK_GAP]}")
    if not done:
        raise PerceptionError(f"no {role} of {bag.path} could be used: {causes}")
    if causes and role == "image" and "lidar" in bag.inputs and not anchored:
        raise PerceptionError(f"no image of {bag.path} could be paired with a sweep: {causes}")
    notes = [*tally.faults(), *pipeline.problems.summary(), *cautions(config, bag.path)]
    return tally.sources() + notes + (drive_map.write(folder) if drive_map else [])


def _advised(
    results: Iterator[tuple[int, Result | None]], adviser: Adviser, path: PlannedPath
) -> Iterator[tuple[int, Result | SpeedAdvice]]:
    """With speed advice in between, as a timer would give it if the maps took no time."""
    due_ns = None

    def advice(tick_ns: int) -> tuple[int, SpeedAdvice]:
        return tick_ns, adviser.advise(tick_ns, tick_ns, path.points_m(adviser.frame))

    for time_ns, result in results:
        due_ns = time_ns if due_ns is None else due_ns
        ticks_ns = range(due_ns, time_ns, ADVICE_PERIOD_NS)
        yield from map(advice, ticks_ns[:_MOST_ADVICE])
        due_ns += len(ticks_ns) * ADVICE_PERIOD_NS
        if isinstance(result, Hazards):
            adviser.add(result, time_ns)
        if result:
            yield time_ns, result
    if due_ns is not None:
        yield advice(due_ns)


def _results(
    bag: Bag, pipeline: Pipeline, writer: BagWriter, path: PlannedPath
) -> Iterator[tuple[int, Result | None]]:
    """Each with the recorded time of the message that completed it; None only tells the time."""
    time_ns = 0
    static: dict[str, Transform] = {}

    def write_static(links: list[Transform]) -> None:
        """A late subscriber gets only the last message."""
        static.update({link.child: link for link in links})
        writer.write("/tf_static", standard.transforms(static.values()), time_ns)

    def processed(sample: Sample | None) -> Iterator[tuple[int, Result]]:
        for result in pipeline.process(sample):
            if isinstance(result, Transform):
                write_static([result])
                continue
            if isinstance(result, Pose) and result.broadcast:
                path.take_links([result.broadcast])
            yield time_ns, result

    records = ((record.time_ns, record) for record in bag.records(pipeline.problems))
    for time_ns, item in merge(records, bag.paths(pipeline.problems), key=itemgetter(0)):
        yield time_ns, None
        if not isinstance(item, Record):
            path.take_path(item)
            continue
        links = [sample for sample in item.samples if isinstance(sample, Transform)]
        path.take_links(links)
        if links and links[0].static:
            write_static(links)
        elif links:
            writer.write("/tf", standard.transforms(links), time_ns)
        for sample in item.samples:
            yield from processed(sample)
    yield from processed(None)


def _topic(output: Output) -> str:
    return str(PurePosixPath("/", NAMESPACE, output.topic))
