"""What the maps are built from, whichever sensor it comes from."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.geometry.transforms import SECOND_NS, TIME_JUMP_NS
from depth_perception.mapping.grids import ElevationGrid
from depth_perception.mapping.label_view import LabelView


@dataclass(frozen=True)
class Vehicle:
    """Where the vehicle is, and how it moves."""

    frame: str
    odom_from_base: Floats  # (4, 4)
    heading_rad: float
    twist: Floats  # (6,) m/s and rad/s, in its own frame
    unlinked: bool = False  # This is a sensor, and where it sits on the vehicle is not known

    @property
    def position_m(self) -> Floats:
        return self.odom_from_base[:3, 3]

    @property
    def forward(self) -> Floats:
        """(3,), level."""
        return np.array([np.cos(self.heading_rad), np.sin(self.heading_rad), 0])

    @property
    def velocity_mps(self) -> Floats:
        """(3,), in the maps' frame."""
        return np.asarray(self.odom_from_base[:3, :3] @ self.twist[:3])


@dataclass(frozen=True)
class Evidence:
    """Surface points seen from one place. Positions are in the maps' frame."""

    stamp_ns: int
    frame: str
    epoch: int
    checked_start: bool  # The vehicle has not moved since somebody started or reset the maps
    needs_lidar: bool  # The rig has one, so the camera alone keeps nothing fresh
    sensor: str  # Its name
    from_camera: bool
    vehicle: Vehicle
    origin_m: Floats  # (3,) float64
    rays_m: Floats  # (N, 3) float32, from the origin: they stay exact far from the frame's zero
    sigma_m: Floats  # (N,) float32, along each ray
    doubtful: Mask  # (N,) may be dust or rain
    sight_m: Floats  # See `mapping.sight`
    view: LabelView | None = None  # Of this image or of an earlier one


def is_reset(epoch: int, earlier: int) -> bool:
    """Each reset by an operator adds one to the epoch, which otherwise changes at random."""
    return 0 < epoch - earlier < 1000


class Timeline:
    """Tells a map when to start afresh, and keeps its clock."""

    def __init__(self) -> None:
        self._epochs: deque[int] = deque(maxlen=1000)
        self.sweep_ns: int | None = None  # Of the newest sweep of this map that held any points
        self.lidars_ns: dict[str, int] = {}  # As `sweep_ns`, by sensor; only a reset forgets one.

    def has_ended(self, evidence: Evidence) -> bool:
        """Whether it is too late, and belongs to a map that has been given up.

        Sweeps never are. Depth that they have overtaken may be of a map that never began here.
        """
        if not (self and evidence.from_camera) or evidence.epoch == self._epochs[-1]:
            return False
        overtaken = evidence.needs_lidar and evidence.stamp_ns <= (self.sweep_ns or -1)
        return overtaken or evidence.epoch in self._epochs

    def covers(self, ground: ElevationGrid) -> bool:
        """Whether a grid, which may come from another process, is of the same map."""
        newest_ns = self.latest.stamp_ns + TIME_JUMP_NS
        in_time = self.first.stamp_ns <= ground.stamp_ns <= newest_ns
        return in_time and ground.frame == self.latest.frame

    def add(self, evidence: Evidence) -> bool:
        """Whether it begins a new map."""
        begins = not self or evidence.epoch != self._epochs[-1]
        if begins:
            if not self or is_reset(evidence.epoch, self._epochs[-1]):
                self.lidars_ns = {}
            else:  # Each keeps its age if time has jumped back.
                back_ns = max(self.latest.stamp_ns - evidence.stamp_ns, 0)
                self.lidars_ns = {name: ns - back_ns for name, ns in self.lidars_ns.items()}
            self._epochs.append(evidence.epoch)
            self.first: Evidence = evidence
            self.latest: Evidence = evidence
            self.sweep_ns = None
            self.seen_ns: int | None = None  # As `sweep_ns`, of either kind
            self.needs_lidar = False
        self.needs_lidar |= evidence.needs_lidar
        if evidence.stamp_ns >= self.latest.stamp_ns:
            self.latest = evidence
        if len(evidence.rays_m):
            self.seen_ns = max(self.seen_ns or 0, evidence.stamp_ns)
        if not evidence.from_camera and len(evidence.rays_m):
            self.sweep_ns = max(self.sweep_ns or 0, evidence.stamp_ns)
            self.lidars_ns[evidence.sensor] = evidence.stamp_ns
        return begins

    def __bool__(self) -> bool:
        return bool(self._epochs)

    def seconds(self, evidence: Evidence) -> float:
        """Since the map began, which keeps times exact in float32."""
        return (evidence.stamp_ns - self.first.stamp_ns) / SECOND_NS
