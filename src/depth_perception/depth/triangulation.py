"""The geometry of two views. Rays are (N, 3) with z = 1."""

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.geometry.poses import from_rotation_vector, pose

_LEAST_MATCHES = 30
_TURN_SIGMA_RAD, _COURSE_SIGMA_RAD = np.radians(0.1), np.radians(3.0)
_NOISE_PX = (4.0, 2.0, 1.0, 0.5, 0.5, 0.5)  # In each round.


def triangulate(old_from_new: Floats, rays: Floats, old_rays: Floats) -> tuple[Floats, ...]:
    """Inverse depth in the new view, (N, 2) motion of the old ray per unit of it, and the miss.

    The miss is the signed distance of the old ray from its epipolar line.
    """
    turned, shift_m = rays @ old_from_new[:3, :3].T, old_from_new[:3, 3]
    along = shift_m[:2] - old_rays[:, :2] * shift_m[2]
    seen = old_rays[:, :2] * turned[:, 2:] - turned[:, :2]
    length = np.maximum(np.hypot(along[:, 0], along[:, 1]), 1e-9)
    inverse = (along[:, 0] * seen[:, 0] + along[:, 1] * seen[:, 1]) / length**2
    return inverse, along, (along[:, 0] * seen[:, 1] - along[:, 1] * seen[:, 0]) / length


def refine_motion(old_from_new: Floats, rays: Floats, old_rays: Floats, focal_px: float) -> Floats:
    """Correct the turn and the direction of travel by the matches, and keep the distance.

    A tenth of a degree in the odometry is a pixel, as much as the parallax of distant things.
    """
    if len(rays) < _LEAST_MATCHES:
        return old_from_new

    def corrected(sigmas: Floats) -> Floats:
        turn = from_rotation_vector(sigmas[:3] * _TURN_SIGMA_RAD)
        course = from_rotation_vector(sigmas[3:] * _COURSE_SIGMA_RAD)
        return pose(turn @ old_from_new[:3, :3], course @ old_from_new[:3, 3])

    def miss_px(sigmas: Floats) -> Floats:
        return focal_px * triangulate(corrected(sigmas), rays, old_rays)[2]

    sigmas = np.zeros(6)
    for noise_px in _NOISE_PX:
        miss = miss_px(sigmas)
        slopes = np.array([miss_px(sigmas + step) - miss for step in np.eye(6) * 0.01]) / 0.01
        weighted = slopes * noise_px**2 / (noise_px**2 + miss**2) ** 2
        sigmas -= np.linalg.solve(weighted @ slopes.T + np.eye(6), weighted @ miss + sigmas)
    return corrected(sigmas)
