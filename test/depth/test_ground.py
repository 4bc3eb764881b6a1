import numpy as np
import pytest

from depth_perception.depth.ground import ground_cue
from depth_perception.depth.rangefinder import range_cue
from depth_perception.geometry.camera import Camera
from depth_perception.sensors.mounting import Beam

CAMERA = Camera(320, 200, 200.0, 200.0, 159.5, 99.5)
UP = np.array([0, -np.cos(0.1), -np.sin(0.1)])
HEIGHT_M = 2.0
V, U = np.indices((200, 320), np.float32)
RAYS = CAMERA.back_project(U, V, np.ones_like(U))


def scene(lorry_m=np.inf, half_width_m=2.0):
    """Inverse depth of level ground, with the back of a lorry on it."""
    inverse = np.maximum(RAYS @ -UP / HEIGHT_M, 0.005)
    back = (RAYS @ np.cross(UP, (1, 0, 0))) / lorry_m
    hit = np.abs(RAYS[..., 0]) < half_width_m * back
    return np.where(hit, np.maximum(inverse, back), inverse).astype(np.float32)


def ratios(cue, inverse):
    return cue.anchors.depth_m * inverse[cue.anchors.row, cue.anchors.column]


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.parametrize("lorry_m", [np.inf, 8, 4])
def test_anchors_lie_on_the_ground_and_not_on_a_lorry(lorry_m, shift):
    inverse = scene(lorry_m)
    cue = ground_cue(7 * inverse + shift, CAMERA, UP, HEIGHT_M, shifted=bool(shift))
    np.testing.assert_allclose(ratios(cue, inverse), 1, atol=0.035)


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.parametrize("lean", [-0.1, 0, 0.1])
def test_a_lorry_that_fills_the_view_is_not_ground(shift, lean):
    prior = scene(2.5, 4) * (1 + lean * RAYS[..., 1]) + shift
    assert ground_cue(prior, CAMERA, UP, HEIGHT_M, shifted=bool(shift)) is None


@pytest.mark.parametrize("shift", [0, 3])
def test_a_rangefinder_in_view_scales_the_prior(shift):
    inverse = scene(8)
    beam = Beam(RAYS[90, 160] / inverse[90, 160], RAYS[90, 160], 0.02)
    cue = range_cue(7 * inverse + shift, CAMERA, beam, None, shifted=bool(shift))
    assert np.median(ratios(cue, inverse)) == pytest.approx(1, abs=0.03)


def test_a_rangefinder_that_points_down_gives_the_height():
    beam = Beam(-UP * HEIGHT_M + (0.1, 0, 0), -UP, 0.02)
    cue = range_cue(7 * scene(), CAMERA, beam, UP, shifted=False)
    assert cue.source == "range"
    np.testing.assert_allclose(ratios(cue, scene()), 1, atol=0.01)


@pytest.mark.parametrize(
    ("direction", "cone_rad"), [((0, 0, -1), 0.02), ((0, 0, 1), 0.6)], ids=["behind", "sonar"]
)
def test_a_range_that_cannot_be_placed_gives_no_scale(direction, cone_rad):
    beam = Beam(5.0 * np.array(direction), np.array(direction), cone_rad)
    assert range_cue(scene(), CAMERA, beam, UP, shifted=False) is None


def test_a_slope_under_a_rangefinder_does_not_bend_the_distance():
    sloping = np.maximum(RAYS @ -(UP + np.array([0, 0, -0.1])) / HEIGHT_M, 0.02).astype(np.float32)
    cue = range_cue(sloping, CAMERA, Beam(-UP * HEIGHT_M, -UP, 0.02), UP, shifted=False)
    assert np.ptp(ratios(cue, sloping)) < 0.01
