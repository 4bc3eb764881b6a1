"""The links that the settings give, and whether the rig has the frames that they name."""

from depth_perception.config import Frames, words
from depth_perception.geometry.transforms import Transform
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.images import Picture
from depth_perception.sensors.motion import Odometry
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.stamps import Timed

_PATIENCE = 40  # Images and sweeps


class FrameSettings:
    def __init__(self, frames: Frames, problems: Problems) -> None:
        self.links = static_links(frames.static)
        self._base, self._problems, self._sensed = frames.base, problems, 0
        linked = {*self.links, *(link.parent for link in self.links.values())}
        self._unmet = dict.fromkeys(self.links, "frames.static")
        for name in (frames.base, *words(frames.lidar), *(x.parent for x in self.links.values())):
            self._unmet.pop(name, None)
        if frames.base not in {Frames().base, *linked}:
            self._unmet[frames.base] = "frames.base"

    def meet(self, sample: Timed) -> None:
        link = sample.link if isinstance(sample, Odometry) else sample
        for name in (link.parent, link.child) if isinstance(link, Transform) else (link.frame,):
            self._unmet.pop(name, None)
        on_tf = isinstance(sample, Transform) and not sample.static and sample.child == self._base
        if on_tf and self._base in self.links:
            self._problems.notice(
                "the pose on /tf is not used",
                f"frames.static replaces the link to '{self._base}'; name that frame as the parent",
            )
        self._sensed += isinstance(sample, Picture | Sweep)
        if self._sensed == _PATIENCE:
            self.name_unmet()

    def name_unmet(self) -> None:
        for name, setting in self._unmet.items():
            self._problems.notice(f"{setting} has no effect", f"no message has the frame '{name}'")
