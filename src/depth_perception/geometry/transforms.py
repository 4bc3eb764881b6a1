"""The tree of frames, over time."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.geometry.poses import interpolate, invert

SECOND_NS = 1_000_000_000
# A stamp this far before the last one means that time has started anew.
TIME_JUMP_NS = 3 * SECOND_NS // 10
_HISTORY_NS = 10 * SECOND_NS
_MAX_GAP_NS = 2 * SECOND_NS
_MAX_EXTRAPOLATION_NS = SECOND_NS // 4
_VELOCITY_BASELINE_NS = SECOND_NS // 20  # Over less, the noise of two poses swamps the motion.


class NoTransformError(LookupError):
    """Two frames are not connected, or not at that time."""


@dataclass(frozen=True)
class Transform:
    stamp_ns: int
    parent: str
    child: str
    parent_from_child: Floats
    static: bool = False


class Track:
    """One frame's recent poses in another."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stamps_ns: list[int] = []
        self._poses: list[Floats] = []

    @property
    def end_ns(self) -> int | None:
        return self._stamps_ns[-1] if self._stamps_ns else None

    def add(self, stamp_ns: int, pose: Floats) -> None:
        stamps, poses = self._stamps_ns, self._poses
        if stamps and stamp_ns < stamps[-1] - TIME_JUMP_NS:
            del stamps[:], poses[:]
        at = bisect_left(stamps, stamp_ns)
        repeated = stamps[at : at + 1] == [stamp_ns]
        stamps[at : at + repeated], poses[at : at + repeated] = [stamp_ns], [pose]
        expired = bisect_left(stamps, stamps[-1] - _HISTORY_NS)
        del stamps[:expired], poses[:expired]

    def at(self, stamp_ns: int) -> Floats:
        """Interpolated, or carried on at constant velocity for a moment beyond either end."""
        stamps = self._stamps_ns
        if not stamps:
            raise NoTransformError(f"{self._name} has given no pose yet")
        last = len(stamps) - 1
        after = bisect_left(stamps, stamp_ns)
        before = after - 1
        if after == 0:
            before, after = 0, min(bisect_left(stamps, stamps[0] + _VELOCITY_BASELINE_NS), last)
        elif after > last:
            before = max(bisect_left(stamps, stamps[last] - _VELOCITY_BASELINE_NS + 1) - 1, 0)
            after = last
        span_ns = stamps[after] - stamps[before]
        off_ns = min(abs(stamp_ns - stamps[before]), abs(stamp_ns - stamps[after]))
        bridged = stamps[before] <= stamp_ns <= stamps[after] and span_ns <= _MAX_GAP_NS
        if off_ns > _MAX_EXTRAPOLATION_NS and not bridged:
            raise NoTransformError(
                f"the nearest pose of {self._name} is {off_ns / SECOND_NS:.3f} s from the "
                "sensor's stamp; it has stopped, or runs on another clock"
            )
        if span_ns == 0:
            return self._poses[before]
        share = (stamp_ns - stamps[before]) / span_ns
        return interpolate(self._poses[before], self._poses[after], share)


class TransformBuffer:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._edges: dict[str, Floats | Track] = {}  # By child.

    def add(self, transform: Transform) -> None:
        parent, child = transform.parent, transform.child
        if child in self.ancestors(parent):  # It would close a loop.
            return
        edge = self._edges.get(child)
        if transform.static:
            edge = transform.parent_from_child
        else:
            if not isinstance(edge, Track) or self._parents[child] != parent:
                edge = Track(f"'{child}' in '{parent}'")
            edge.add(transform.stamp_ns, transform.parent_from_child)
        self._parents[child], self._edges[child] = parent, edge

    def __contains__(self, frame: str) -> bool:
        return frame in self._parents or frame in self._parents.values()

    def fixed_to(self, frame: str) -> list[str]:
        """All the frames of its rigid body, itself among them."""
        top = self.body(frame)[0]
        return [top, *(each for each in self._parents if each != top and self.body(each)[0] == top)]

    def ancestors(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on to the root."""
        chain = [frame]
        while chain[-1] in self._parents:
            chain.append(self._parents[chain[-1]])
        return chain

    def body(self, frame: str) -> tuple[str, str | None]:
        """The highest frame that `frame` is fixed to, and the frame in which that one moves."""
        while frame in self._edges and not isinstance(self._edges[frame], Track):
            frame = self._parents[frame]
        return frame, self._parents.get(frame)

    def connected(self, a: str, b: str) -> bool:
        return self.ancestors(a)[-1] == self.ancestors(b)[-1]

    def awaits(self, a: str, b: str, stamp_ns: int) -> bool:
        """Whether a moving link between the two frames has yet to report for this time."""
        edges = [edge for side in self._path(a, b) for edge in side]
        return any(isinstance(edge, Track) and (edge.end_ns or 0) < stamp_ns for edge in edges)

    def lookup(self, a: str, b: str, stamp_ns: int) -> Floats:
        """`a_from_b` at a time."""
        common_from = []
        for side in self._path(a, b):
            pose: Floats = np.eye(4)
            for edge in side:
                pose = (edge.at(stamp_ns) if isinstance(edge, Track) else edge) @ pose
            common_from.append(pose)
        return invert(common_from[0]) @ common_from[1]

    def _path(self, a: str, b: str) -> list[list[Floats | Track]]:
        """The links up from each frame to the nearest ancestor of both."""
        chains = self.ancestors(a), self.ancestors(b)
        if chains[0][-1] != chains[1][-1]:
            raise NoTransformError(
                f"no transform connects '{a}' and '{b}'; publish one, or set frames.static"
            )
        shared = set(chains[0]) & set(chains[1])
        return [[self._edges[frame] for frame in chain if frame not in shared] for chain in chains]
