"""Dense depth without LiDAR: from tracks, a fitted prior, or both.

Tracks cover the image, but unlike a LiDAR's returns they err by much, and together with their
neighbours. So each is weighed against the prior, and what the two differ by counts as error.
"""

import cv2
import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.depth.anchors import Anchors
from depth_perception.depth.fusion import Fused
from depth_perception.depth.fusion_sky import find_sky
from depth_perception.depth.pixel_grid import from_nodes, grid_step, nodes
from depth_perception.depth.tracked import Tracked
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage

_SKY_NODES = 16_000
_REGION, _FEW = (21, 21), 0.9  # In nodes; the weight that a region's default has
_TAIL_PERCENT, _TAIL_ERROR, _TAIL_SLACK = 95, 0.55, 2.0
_TAIL_MEDIANS, _FAITHFUL = 20, 0.025
_TELLING_ERROR = 0.3
# Too near is the safer mistake, so it takes more to overrule a track that is nearer than the prior.
_FARTHER_SIGMAS, _NEARER_SIGMAS = 1.3, 2.0
_MOST_EXCUSED = 0.15
_DISAGREEMENT = 2.0
_THIN_ERROR = 0.08
_NO_ANCHORS = Anchors(*np.empty((2, 0), np.int32), *np.empty((2, 0), np.float32))


def fuse_without_lidar(
    image: RectifiedImage, tracked: Tracked | None, prior: Floats | None, prior_error: float
) -> Fused:
    """`prior` is fitted inverse depth in 1/m, with the relative error `prior_error`."""
    if tracked:
        inverse, error = _with_tracks(image.camera, tracked, prior, prior_error)
    else:
        error = np.full(image.rgb.shape[:2], prior_error, np.float32)
        inverse = np.full_like(error, np.nan) if prior is None else prior
    doubtful, sky = _sky(image, prior)
    return Fused(np.where(doubtful, np.float32(np.nan), inverse), error, sky)


def _with_tracks(
    camera: Camera, tracked: Tracked, prior: Floats | None, prior_error: float
) -> tuple[Floats, Floats]:
    """Inverse depth and its relative error, at every pixel."""
    step, measured, thin = tracked.step, np.exp(tracked.log_inverse), tracked.thin
    if prior is None:
        inverse = from_nodes(measured, camera, step)
        error = np.hypot(tracked.error, tracked.clutter)
    else:
        log_gain, error = _weigh(tracked, np.log(nodes(prior, step)), prior_error)
        inverse = from_nodes(np.exp(log_gain), camera, step) * prior
        thin = thin & (measured > nodes(prior, step))
    error = from_nodes(error, camera, step)
    # No prior has a twig, and a depth between it and what lies behind would be that of neither.
    near = from_nodes(measured * thin, camera, step, cv2.INTER_NEAREST)
    return np.where(near > 0, near, inverse), np.where(near > 0, np.float32(_THIN_ERROR), error)


def _weigh(tracked: Tracked, log_prior: Floats, prior_error: float) -> tuple[Floats, Floats]:
    """What to add to the log of the prior, and the error of the sum."""
    residual = tracked.log_inverse - log_prior
    # A prior that fits the ground may still be lost among the trees. Only what it puts too far
    # shows that: what moves along the camera's course looks like something that it puts too near.
    telling = np.append(residual[tracked.error < _TELLING_ERROR][::5], 0)
    # An oncoming lorry makes such a tail too, but leaves the rest of the prior as good as it was.
    most = _TAIL_MEDIANS * max(float(np.median(np.abs(telling))) - _FAITHFUL, 0)
    tail = float(np.clip(np.percentile(telling, _TAIL_PERCENT), 0, most))
    usual, variance = max(prior_error, _TAIL_ERROR * tail) ** 2, tracked.error**2
    # What moves is triangulated to a wrong depth, which only the prior can tell.
    sigmas = np.where(residual > 0, np.float32(_NEARER_SIGMAS), np.float32(_FARTHER_SIGMAS))
    # Its tracks are also unsteady, which must not make their disagreement pass for noise.
    excused = np.minimum(variance, _MOST_EXCUSED**2)
    surprise = (residual / sigmas) ** 2 / (excused + (usual + (_TAIL_SLACK * tail) ** 2))
    standing = 1 / (1 + surprise**2)
    trust = standing * usual / (usual + variance)
    offset = _around(residual, trust, 0)
    change = residual - offset
    spread = _around(change**2, trust, usual)
    share = standing * spread / (spread + variance)
    variance = (1 - share) * (spread + _DISAGREEMENT * share * change**2) + tracked.clutter**2
    return offset + share * change, np.sqrt(variance)


def _around(values: Floats, weights: Floats, otherwise: float) -> Floats:
    """The weighted mean about each node, which tends to `otherwise` where weights are few."""
    sums, share = (cv2.blur(each, _REGION) for each in (values * weights, weights))
    return np.asarray((sums + _FEW * otherwise) / (share + _FEW), np.float32)


def _sky(image: RectifiedImage, prior: Floats | None) -> tuple[Mask, Mask]:
    """What may be sky, and what is. A network may put it near, and tracks give it its outline's."""
    step = grid_step(image.camera, _SKY_NODES)
    blurred = nodes(cv2.blur(image.rgb, (3, 3)), step)
    colour = np.asarray(cv2.cvtColor(blurred, cv2.COLOR_RGB2YCrCb), np.uint8)
    guess = None if prior is None else nodes(prior, step)
    looks, sure = find_sky(colour, _NO_ANCHORS, guess, np.ones(colour.shape[:2], bool), step)
    rim = cv2.dilate(looks.astype(np.float32), np.ones((3, 3), np.uint8))
    doubtful, sky = (from_nodes(each, image.camera, step) for each in (rim, sure.astype("f4")))
    return doubtful > 0, sky > 0.99
