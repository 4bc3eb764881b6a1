import cv2
import numpy as np
import pytest

from depth_perception.errors import BadMessageError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import Lens

RAW = Camera(640, 400, 420.0, 425.0, 330.0, 190.0)
IDEAL = Camera(640, 400, 380.0, 380.0, 320.0, 200.0)
POINT = np.array([0.55, -0.3, 1.0])


def spot_at(u, v):
    rows, columns = np.indices((400, 640))
    grey = 255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 30)
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)


@pytest.mark.parametrize("max_pixels", [10**6, 100_000, 30_000])
@pytest.mark.parametrize(
    ("distortion", "fisheye"), [((-0.25, 0.07, 0.001, 0, 0), False), ((0.05, -0.01, 0, 0), True)]
)
def test_a_point_lands_where_the_pinhole_puts_it(distortion, fisheye, max_pixels):
    through = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    zero = np.zeros(3)
    seen_at = through(POINT[None, None], zero, zero, RAW.matrix, np.array(distortion, float))[0]
    image = Lens(RAW, IDEAL, distortion, fisheye).rectify(spot_at(*seen_at.ravel()), max_pixels)
    assert image.camera.width * image.camera.height <= max_pixels
    moments = cv2.moments(image.rgb[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre, (image.camera.matrix @ POINT)[:2], atol=0.2)


def test_pixels_beyond_the_lens_are_marked():
    wide = Camera(640, 400, 200.0, 200.0, 320.0, 200.0)
    seen = Lens(RAW, wide).rectify(spot_at(0, 0), 10**6).seen
    assert seen[200, 320]
    assert not seen[200, 100]


def test_a_smaller_image_of_the_same_aspect_rescales_the_calibration():
    camera = Lens(RAW, RAW).rectify(np.zeros((200, 320, 3), np.uint8), 10**6).camera
    assert (camera.fx, camera.cx) == (210, 164.75)


def test_another_aspect_is_refused():
    with pytest.raises(BadMessageError, match="640x480 but its calibration is for 640x400"):
        Lens(RAW, RAW).rectify(np.zeros((480, 640, 3), np.uint8), 10**6)


def test_where_the_distortion_turns_back_the_image_is_not_shown_again():
    raw = Camera(640, 400, 260.0, 260.0, 320.0, 200.0)
    seen = Lens(raw, raw, (-0.4, 0, 0, 0, 0)).rectify(spot_at(0, 0), 10**6).seen
    # r (1 - 0.4 r²) is greatest at r = 0.913, which is 237 pixels.
    np.testing.assert_allclose(np.flatnonzero(seen[200])[[0, -1]], (83, 557), atol=1)
    assert not seen[0, 0]
