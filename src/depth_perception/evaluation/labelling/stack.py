"""Each image of a recording with the sweeps around it, less what moved in between."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from depth_perception.arrays import Mask
from depth_perception.config import Config
from depth_perception.evaluation.labelling.given_classes import GivenClasses, LabelledSweep
from depth_perception.evaluation.labelling.movers import View, moving
from depth_perception.evaluation.labelling.registration import Registration
from depth_perception.evaluation.labelling.scans import Scan
from depth_perception.evaluation.sources import Source, played
from depth_perception.evaluation.truth import LidarTruth, Truth
from depth_perception.geometry.poses import invert
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.semantics.class_set import GEOMETRIC
from depth_perception.sensors.frames import Frame, PlacedSweep

_WITNESSES_S = (0.3, 0.7, 1.4)  # A sweep is compared with those this long before and after it.
_WITNESS_NS = round(max(_WITNESSES_S) * SECOND_NS)
_UNDERGROUND_M = -0.5
_MOST_SWEEPS = 600  # Stamps that stand still never leave the window.


@dataclass(frozen=True)
class Stack:
    frame: Frame
    own: Scan  # The image's own sweep, whole
    moving: Mask  # Of `own`
    others: list[Scan]  # What stood still in the sweeps around it


@dataclass
class _Held:
    placed: PlacedSweep
    scan: Scan
    view: View
    moving: Mask | None = None
    still: Scan | None = None

    @property
    def stamp_ns(self) -> int:
        return self.placed.sweep.stamp_ns


class Stacker:
    """It holds a few seconds of the recording at a time."""

    def __init__(self, source: Source, config: Config) -> None:
        self._source, self._reach_ns = source, round(config.evaluation.stack_s * SECOND_NS)
        self._truth = LidarTruth(source.pinned(config.updated({"evaluation.no_lidar": False})))
        self.classes = GivenClasses(source, config.evaluation)
        self.problems = self._truth.problems
        self._labelled = bool(config.evaluation.class_files)
        self._begun = False
        self._registration = Registration()
        self._held: deque[_Held] = deque(maxlen=_MOST_SWEEPS)
        self._frames: deque[tuple[Frame, _Held]] = deque()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes.set.names if self._labelled else GEOMETRIC

    def __iter__(self) -> Iterator[Stack]:
        for record in played(self._source, self.problems):
            for sample in self.classes.samples(record) if record else [None]:
                for item in self._truth.place(sample):
                    if isinstance(item, Truth):
                        self._add_frame(item.frame)
                        continue
                    if self._held and item.pose.epoch != self._held[-1].placed.pose.epoch:
                        yield from self._release(ending=True)
                        self._held.clear()
                        self._registration = Registration()
                    self._add_sweep(item)
                    yield from self._release(ending=False)
        yield from self._release(ending=True)

    def _add_sweep(self, placed: PlacedSweep) -> None:
        own = placed.sweep.classes if isinstance(placed.sweep, LabelledSweep) else None
        if not self._begun and len(placed.rays_m):
            self._labelled, self._begun = self._labelled or own is not None, True
        if own is None and self._labelled:
            own = np.zeros(len(placed.rays_m), np.uint8)
        scan = Scan.of(placed, self._truth.withheld(placed), own if self._labelled else None)
        scan = replace(scan, correction=self._registration.add(scan.origin_m, scan.rays_m))
        self._held.append(_Held(placed, scan, View(scan)))

    def _add_frame(self, frame: Frame) -> None:
        if held := next((held for held in self._held if held.placed is frame.lidar), None):
            if self._labelled and (classes := self.classes.of_points(frame)) is not None:
                held.scan, held.still = replace(held.scan, classes=classes), None
            self._frames.append((frame, held))

    def _release(self, *, ending: bool) -> Iterator[Stack]:
        needed_ns = self._reach_ns + _WITNESS_NS
        while self._frames:
            frame, own = self._frames[0]
            waiting = self._held[-1].stamp_ns - own.stamp_ns < needed_ns
            if waiting and not ending and len(self._frames) < _MOST_SWEEPS // 2:
                break
            self._frames.popleft()
            around = [h for h in self._held if abs(h.stamp_ns - own.stamp_ns) <= self._reach_ns]
            # The image's own sweep stays where the odometry has it, and the others move to it.
            scans = [own.scan, *(self._still(held) for held in around if held is not own)]
            back = invert(own.scan.correction)
            scan, *others = (replace(each, correction=back @ each.correction) for each in scans)
            yield Stack(frame, scan, self._moving(own), others)
        if self._held:
            oldest = self._frames[0][1] if self._frames else self._held[-1]
            while oldest.stamp_ns - self._held[0].stamp_ns > needed_ns:
                self._held.popleft()

    def _still(self, held: _Held) -> Scan:
        mirrored = held.scan.above_m < _UNDERGROUND_M
        held.still = held.still or held.scan.select(~(self._moving(held) | mirrored))
        return held.still

    def _moving(self, held: _Held) -> Mask:
        if held.moving is None:
            after_s = np.array([other.stamp_ns - held.stamp_ns for other in self._held]) / SECOND_NS
            nearest = {
                int(np.abs(after_s - side * offset_s).argmin())
                for offset_s in _WITNESSES_S
                for side in (-1, 1)
            }
            held.moving = moving(held.scan, [self._held[n].view for n in nearest if after_s[n]])
        return held.moving
