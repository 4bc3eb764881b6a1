"""Whether the LiDAR's returns lie where the camera sees things, and which turn puts them there.

It needs no network and no motion. Each of some thousand small turns is scored by how well the
LiDAR's marks then fall on the image's cues, and a turn is believed only if it stands clear of
the others, and does so all over the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.arrays import Bytes, Floats, Integers, kernel
from depth_perception.depth.anchors import RING_GAP_RAD
from depth_perception.doctor.cues import BRIGHTNESS, Marks, image_cues, lidar_marks
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import invert, transform
from depth_perception.geometry.projection import project, visible
from depth_perception.sensors.frames import Frame

_REACH_DEG, _WIDE_DEG = 5.6, 16.0
_STEP_DEG = np.array([0.4, 0.4, 0.8])  # A roll moves the returns less than a pitch or a yaw.
_TOLERATED_DEG, _DOUBT_DEG, _PRECISE_DOUBT_DEG = 1.0, 1.9, 1.6
_LEAST_PEAK, _LEAST_WIDE_PEAK, _LEAST_SIGMAS = 6.5, 8.0, 2.5
_MOST_PIXELS, _LEAST_RETURNS = 500_000, 200
_TILES = (32, 16)
_Evidence = tuple[Marks, Floats, Camera]


class Fit(Enum):
    ALIGNED = "aligned"
    TURNED = "turned"
    UNKNOWN = "cannot tell"


@dataclass(frozen=True)
class Scene:
    """One image with the returns that fall in it, all in the camera's frame."""

    rgb: Bytes
    camera: Camera
    points_m: Floats  # (N, 3)
    origin_m: Floats  # (3,) of the LiDAR
    strength: Floats | None  # (N,)

    @classmethod
    def of(cls, frame: Frame) -> "Scene":
        assert frame.lidar
        image, sweep = frame.lens.rectify(frame.picture.rgb(), _MOST_PIXELS), frame.lidar.sweep
        points_m = frame.lidar_points_m()
        seen = project(points_m, image.camera)
        if sweep.airborne is not None:
            seen = seen.select(~sweep.airborne[seen.index])
        index = seen.index[visible(seen, image.camera, RING_GAP_RAD)]
        origin_m = transform(invert(frame.odom_from_camera), frame.lidar.origin_m[None])[0]
        strength = None if sweep.strength is None else sweep.strength[index]
        return cls(image.rgb, image.camera, points_m[index], origin_m, strength)


@dataclass(frozen=True)
class Alignment:
    fit: Fit
    turn_deg: Floats  # (3,) rotation vector in the camera's frame that moves the returns home
    precise: bool = False  # Whether `turn_deg` is good enough to correct the calibration with


def check_alignment(scenes: Sequence[Scene]) -> Alignment:
    evidence = [
        (lidar_marks(s.points_m, s.origin_m, s.strength), image_cues(s.rgb, s.camera), s.camera)
        for s in scenes
        if len(s.points_m) >= _LEAST_RETURNS
    ]
    if not evidence:
        return Alignment(Fit.UNKNOWN, np.zeros(3))
    turns_deg = _grid(_REACH_DEG, _STEP_DEG)
    weights, by_tile = _weighed(_scores(evidence, turns_deg))
    total = by_tile.sum(axis=0)
    best = int(total.argmax())
    if _peak(total) < _LEAST_PEAK:
        return _far_off(evidence)
    near_deg = turns_deg[best] + _grid(_STEP_DEG, _STEP_DEG / 4)
    turn_deg = near_deg[(weights @ _scores(evidence, near_deg).sum(axis=1)).argmax()]

    # Tiles, and not frames, are the witnesses: a vehicle at rest sees one scene again and again.
    gains = by_tile[:, [best]] - by_tile
    beaten = gains.sum(axis=0) > _LEAST_SIGMAS * np.linalg.norm(gains, axis=0)
    rivals_deg = turns_deg[~beaten]
    doubt_deg = np.linalg.norm(rivals_deg - turn_deg, axis=1).max()
    if np.linalg.norm(turn_deg) <= _TOLERATED_DEG:
        return Alignment(Fit.ALIGNED if doubt_deg <= _DOUBT_DEG else Fit.UNKNOWN, turn_deg)
    if np.linalg.norm(rivals_deg, axis=1).min() < _TOLERATED_DEG / 2:
        return Alignment(Fit.UNKNOWN, turn_deg)
    inside = np.abs(turn_deg).max() < _REACH_DEG - _STEP_DEG.min()
    return Alignment(Fit.TURNED, turn_deg, bool(inside and doubt_deg <= _PRECISE_DOUBT_DEG))


def _far_off(evidence: Sequence[_Evidence]) -> Alignment:
    """A wider search, of pitch with yaw and of roll alone, which has to find a clearer peak."""
    reaches_deg = _WIDE_DEG * np.array([(1, 1, 0), (0, 0, 1)])
    turns_deg = np.vstack([_grid(reach_deg, _STEP_DEG) for reach_deg in reaches_deg])
    total = _weighed(_scores(evidence, turns_deg))[1].sum(axis=0)
    turn_deg = turns_deg[total.argmax()]
    found = _peak(total) >= _LEAST_WIDE_PEAK and np.abs(turn_deg).max() > _REACH_DEG
    return Alignment(Fit.TURNED if found else Fit.UNKNOWN, turn_deg)


def _weighed(by_kind: Floats) -> tuple[Floats, Floats]:
    """Outlines tell most in a forest and brightness on a bare road: each counts as it stands out.

    Gives the (2,) weights, and the (tiles, turns) sum.
    """
    totals = by_kind.sum(axis=1)
    weights = np.array([max(_peak(total) - 3.5, 0.2) / (total.std() + 1e-6) for total in totals])
    return weights, np.tensordot(weights.astype(np.float32), by_kind, 1)


def _grid(reach_deg: Floats | float, step_deg: Floats) -> Floats:
    counts = np.rint(reach_deg / step_deg).astype(int)
    axes = [np.arange(-n, n + 1) * step for n, step in zip(counts, step_deg, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


def _peak(total: Floats) -> float:
    """How far the best turn stands above the others, in their standard deviations."""
    return float((total.max() - np.median(total)) / (total.std() + 1e-6))


def _scores(evidence: Sequence[_Evidence], turns_deg: Floats) -> Floats:
    """(2, tiles, turns): of outlines, and of brightness."""
    turns = Rotation.from_rotvec(turns_deg, degrees=True).as_matrix()
    scores = np.zeros((2 * np.prod(_TILES), len(turns)), np.float32)
    for marks, cues, camera in evidence:
        pixels = marks.points_m @ camera.matrix.T
        shares = np.clip(pixels[:, :2] / pixels[:, 2:] / (camera.width, camera.height), 0, 0.999)
        column, row = (shares * _TILES).astype(int).T
        group = np.ravel_multi_index((marks.cue // BRIGHTNESS, column, row), (2, *_TILES))
        projections = np.ascontiguousarray((camera.matrix @ turns).transpose(1, 2, 0), np.float32)
        _add(marks.points_m, marks.cue, marks.weight, group, cues, projections, scores)
    return scores.reshape(2, -1, len(turns))


@kernel
def _add(
    points_m: Floats,
    cue: Integers,
    weight: Floats,
    group: Integers,
    cues: Floats,
    projections: Floats,
    scores: Floats,
) -> None:
    """`projections` is (3, 3, turns). A mark that leaves the image adds nothing, as by chance."""
    height, width = np.int32(cues.shape[1]), np.int32(cues.shape[2])
    p, half = projections, np.float32(0.5)
    pixel = np.empty(p.shape[2], np.int32)
    for i in range(len(points_m)):
        x, y, z = points_m[i, 0], points_m[i, 1], points_m[i, 2]
        for t in range(len(pixel)):  # Apart from the look-up, so that it is vectorised.
            depth_m = p[2, 0, t] * x + p[2, 1, t] * y + p[2, 2, t] * z
            u = np.int32((p[0, 0, t] * x + p[0, 1, t] * y + p[0, 2, t] * z) / depth_m + half)
            v = np.int32((p[1, 0, t] * x + p[1, 1, t] * y + p[1, 2, t] * z) / depth_m + half)
            inside = (u > 0) & (u < width) & (v > 0) & (v < height)
            pixel[t] = v * width + u if inside else -1
        layer, row = cues[cue[i]].ravel(), scores[group[i]]
        for t in range(len(pixel)):
            if pixel[t] >= 0:
                row[t] += weight[i] * layer[pixel[t]]
