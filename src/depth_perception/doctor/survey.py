"""One pass over a source's stretches, through the same decoders and Rig that the nodes use."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from depth_perception.config import Config
from depth_perception.doctor.extrinsic import Scene
from depth_perception.doctor.sources import Heard, Source
from depth_perception.doctor.timing import Timing
from depth_perception.errors import BadMessageError
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.transforms import Transform, TransformBuffer
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.ego_motion import Pose
from depth_perception.sensors.frames import Frame, PlacedSweep
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Imu
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.ranges import Range
from depth_perception.sensors.rig import Rig
from depth_perception.sensors.topics import Input, Sample, decode, input_key

_SCENES = 18


class Survey:
    """Its mappings go by the inputs' keys."""

    def __init__(self, inputs: Mapping[str, Input], config: Config) -> None:
        self.inputs, self.config = inputs, config
        self.problems = Problems(quiet=True)
        self._stretches = 0
        self.timings: defaultdict[str, Timing] = defaultdict(Timing)
        self.link_timings: defaultdict[str, Timing] = defaultdict(Timing)  # By child frame
        self.heard: Counter[str] = Counter()
        self.frames: dict[str, str] = {}
        self.contents: dict[str, str] = {}  # In words
        self.has_lens = False
        self.pose: Pose | None = None
        self.scenes: defaultdict[str, list[tuple[Frame, Scene]]] = defaultdict(list)
        self.tree = TransformBuffer()
        self._given = static_links(config.frames.static)
        for link in self._given.values():
            self.tree.add(link)
        self.links = dict(self._given)  # The latest, by child

    def read(self, source: Source) -> None:
        for stretch in source.stretches(self.inputs, self.config):
            self._add(stretch, _SCENES // source.stretch_count)

    def _add(self, stretch: list[Heard], scenes: int) -> None:
        self._stretches += 1
        rig = Rig(self.config, self.problems)
        placed = [item for heard in stretch for it in self._decode(heard) for item in rig.add(it)]
        if not any(isinstance(item, Frame) and item.lidar for item in placed):
            placed += rig.add(None)  # Otherwise what still waits is better left, as it lacks poses.
        by_lidar = defaultdict(list)
        for item in placed:
            if isinstance(item, Frame | PlacedSweep):
                self.pose = item.pose
            if isinstance(item, Frame):
                for lidar in filter(None, (item.lidar, *item.other_lidars)):
                    by_lidar[input_key("lidar", lidar.sweep.unit)].append(
                        replace(item, lidar=lidar)
                    )
        for key, frames in by_lidar.items():
            self._keep_scenes(key, frames, scenes)

    def _decode(self, heard: Heard) -> list[Sample]:
        key = heard.input.key
        self.heard[key] += 1
        try:
            samples = decode(key, heard.message(), self.inputs, self.config)
            for sample in samples:
                self._describe(key, sample)
        except BadMessageError as error:
            self.problems.add(f"bad message on {heard.input.topic}", error)
            return []
        for sample in samples:
            if isinstance(sample, Transform):
                if not sample.static:
                    self.link_timings[sample.child].add(sample, heard.time_ns, self._stretches)
            elif not isinstance(sample, Lens):
                self.timings[key].add(sample, heard.time_ns, self._stretches)
        return samples

    def _describe(self, key: str, sample: Sample) -> None:
        if isinstance(sample, Picture | Sweep | Imu | Range):
            self.frames[key] = sample.frame
        match sample:
            case Lens():
                self.has_lens = True
            case Transform() if sample.child not in self._given:
                self.tree.add(sample)
                self.links[sample.child] = sample
            case Picture() if key not in self.contents:
                height, width = sample.rgb().shape[:2]
                form = getattr(sample.message, "encoding", "compressed")
                self.contents[key] = f"{width}x{height} {form}"
            case Sweep() if len(sample.points_m):
                self.contents[key] = f"{len(sample.points_m):,} returns a sweep"

    def _keep_scenes(self, key: str, frames: list[Frame], most: int) -> None:
        """From the later part: LiDAR odometry does not know the speed at first."""
        picks = np.linspace(len(frames) - 1, len(frames) // 3, most).astype(int)
        for index in sorted(set(picks)):
            try:
                self.scenes[key].append((frames[index], Scene.of(frames[index])))
            except BadMessageError as error:
                self.problems.add("image unusable", error)
