"""What the maps are built from, whichever sensor it comes from."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.mapping.label_view import LabelView


@dataclass(frozen=True)
class Vehicle:
    """Where the vehicle is, and how it moves."""

    frame: str
    odom_from_base: Floats  # (4, 4)
    heading_rad: float
    twist: Floats  # (6,) m/s and rad/s, in its own frame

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
    sensor: str  # Its frame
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
        self.lidars_ns: dict[str, int] = {}  # As `sweep_ns`, by sensor; only a reset forgets one.

    def has_ended(self, evidence: Evidence) -> bool:
        """Whether it is too late, and belongs to a map that has been given up."""
        return evidence.epoch in self._epochs and evidence.epoch != self._epochs[-1]

    def add(self, evidence: Evidence) -> bool:
        """Whether it begins a new map."""
        begins = evidence.epoch not in self._epochs
        if begins:
            kept = {} if self and is_reset(evidence.epoch, self._epochs[-1]) else self.lidars_ns
            self.lidars_ns = {name: min(ns, evidence.stamp_ns) for name, ns in kept.items()}
            self._epochs.append(evidence.epoch)
            self.first = self.latest = evidence
            # Of the newest sweep, and of the newest of either kind, that held any points.
            self.sweep_ns: int | None = None
            self.seen_ns: int | None = None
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
