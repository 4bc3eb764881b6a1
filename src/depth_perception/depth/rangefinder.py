"""Scale from a rangefinder: the depth where it points, or the height above the ground."""

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.depth.cue import Cue
from depth_perception.depth.ground import ground_cue
from depth_perception.depth.pixel_grid import grid
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.projection import project
from depth_perception.sensors.mounting import Beam

_WIDEST_CONE_RAD = np.radians(10)  # A sonar's echo can come from anywhere in the image.
_AIM_RAD = np.radians(0.5)
_DOWNWARD = np.cos(np.radians(40))
_SAMPLES = 400
_SPOT_ERROR, _SHIFT_ERROR = 0.1, 0.2
_TERRAIN_ERROR = 0.15  # The ground ahead is not at the level of that below.


def range_cue(
    prior: Floats, camera: Camera, beam: Beam, up: Floats | None, *, shifted: bool
) -> Cue | None:
    """`prior` is inverse depth of unknown scale, and of unknown shift if `shifted`."""
    spot = project(beam.end_m[None], camera)
    if len(spot.index) and beam.cone_rad <= _WIDEST_CONE_RAD:
        return _spot_cue(prior, camera, beam, int(spot.column[0]), int(spot.row[0]), shifted)
    if up is None or -up @ beam.direction < _DOWNWARD or (height_m := -up @ beam.end_m) <= 0:
        return None
    cue = ground_cue(prior, camera, up, float(height_m), shifted=shifted)
    if cue is None:
        return None
    column, row, depth_m = cue.anchors.column, cue.anchors.row, cue.anchors.depth_m
    if not shifted:  # A slope ahead would be fitted as a shift, and throw all that is far off.
        depth_m = np.median(depth_m * prior[row, column]) / prior[row, column]
    return Cue.even("range", column, row, depth_m, float(np.hypot(cue.error, _TERRAIN_ERROR)))


def _spot_cue(
    prior: Floats, camera: Camera, beam: Beam, u: int, v: int, shifted: bool
) -> Cue | None:
    """One depth cannot settle a shift, so the farthest thing in view is taken to be very far."""
    column, row = grid(camera, _SAMPLES)
    shift = float(prior[row, column].min()) if shifted else 0.0
    reach = max(1, round(camera.fx * (beam.cone_rad / 2 + _AIM_RAD)))
    patch = prior[max(v - reach, 0) : v + reach + 1, max(u - reach, 0) : u + reach + 1] - shift
    far, middle, near = np.percentile(patch, (5, 50, 95))
    if not far > 0:
        return None
    inverse = (prior[row, column] - shift) / middle / beam.end_m[2]
    ahead = inverse > 1e-3
    # On an edge, there is no telling which side answered.
    error = np.linalg.norm([_SPOT_ERROR, _SHIFT_ERROR * shifted, np.log(near / far) / 2])
    return Cue.even("range", column[ahead], row[ahead], 1 / inverse[ahead], float(error))
