from dataclasses import replace

import cv2
import numpy as np
import pytest

from depth_perception.errors import BadMessageError
from depth_perception.geometry.camera import Camera
from depth_perception.messages import standard
from depth_perception.sensors.images import decode_lens, decode_picture, is_rectified, unpack_image

HEAD = standard.header(5, "/camera")
COLOUR = np.array([200, 90, 30], np.uint8)
RGB = np.tile(COLOUR, (8, 10, 1))
CAMERA = Camera(640, 400, 500.0, 500.0, 320.0, 200.0)


def mosaic(pattern):
    return np.tile(COLOUR[["rgb".index(name) for name in pattern]].reshape(2, 2), (4, 5))


def yuv(order):
    y, u, v = 116, 85, 181  # BT.601 of COLOUR.
    return np.tile(np.array([{"y": y, "u": u, "v": v}[n] for n in order], np.uint8), (8, 5))


FORMS = {
    "rgb8": RGB,
    "bgr8": RGB[..., ::-1],
    "8UC3": RGB[..., ::-1],
    "rgba8": np.dstack([RGB, RGB[..., 0]]),
    "bgra8": np.dstack([RGB[..., ::-1], RGB[..., 0]]),
    "rgb16": RGB.astype(np.uint16) << 8,
    "yuv422": yuv("uyvy").reshape(8, 10, 2),
    "yuv422_yuy2": yuv("yuyv").reshape(8, 10, 2),
    **{f"bayer_{p}8": mosaic(p) for p in ("rggb", "bggr", "gbrg", "grbg")},
    **{f"bayer_{p}16": mosaic(p).astype(np.uint16) << 4 for p in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("encoding", FORMS)
def test_every_encoding_gives_the_same_colour(encoding, padding):
    plain = standard.image(HEAD, FORMS[encoding], encoding)
    rows = np.pad(plain.data.reshape(8, -1), ((0, 0), (0, padding)))
    picture = decode_picture(replace(plain, step=rows.shape[1], data=rows.ravel()))
    assert (picture.stamp_ns, picture.frame) == (5, "camera")
    np.testing.assert_allclose(picture.rgb().astype(int), RGB, atol=3)


def test_twelve_big_endian_bits_in_mono16_do_not_go_black():
    message = standard.image(HEAD, np.full((4, 6), 3200, ">u2"), "mono16")
    assert (decode_picture(replace(message, is_bigendian=1)).rgb() == 200).all()


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", [85, 181]), ("NV21", [181, 85])])
def test_planar_yuv_gives_the_same_colour(encoding, chroma):
    planes = np.vstack([np.full((8, 10), 116), np.tile(chroma, (4, 5))]).astype(np.uint8)
    message = replace(standard.image(HEAD, planes, encoding), height=8)
    np.testing.assert_allclose(decode_picture(message).rgb().astype(int), RGB, atol=3)


@pytest.mark.parametrize("encoding", ["mono8", "8UC1"])
def test_grey_stays_grey(encoding):
    assert (decode_picture(standard.image(HEAD, RGB[..., 1], encoding)).rgb() == 90).all()


def test_the_payload_decides_the_compression():
    png = cv2.imencode(".png", RGB[..., ::-1].copy())[1].ravel()
    message = replace(standard.compressed_image(HEAD, RGB), format="jpeg", data=png)
    np.testing.assert_array_equal(decode_picture(message).rgb(), RGB)


@pytest.mark.parametrize("progressive", [0, 1])
def test_a_jpeg_may_have_a_trailer_but_not_be_cut(progressive):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    plain = cv2.imencode(".jpg", noise, [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive])[1].tobytes()
    thumbnail = cv2.imencode(".jpg", RGB)[1].tobytes()
    whole = (
        plain[:2] + b"\xff\xe5" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail + plain[2:]
    )
    np.testing.assert_array_equal(unpack_image(whole + plain[:900]), unpack_image(plain))
    assert unpack_image(whole[:-900]) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": np.zeros(100, np.uint8)}, "100 bytes but its header says 240"),
        ({"encoding": "32FC1"}, "'32FC1'"),
    ],
)
def test_a_bad_image_names_its_fault(change, cause):
    with pytest.raises(BadMessageError, match=cause):
        decode_picture(replace(standard.image(HEAD, RGB, "rgb8"), **change)).rgb()


@pytest.mark.parametrize("blank", [{"k": np.zeros(9)}, {"p": np.zeros(12)}, {"r": np.zeros(9)}])
def test_what_is_valid_of_a_calibration_is_used(blank):
    lens = decode_lens(replace(standard.camera_info(HEAD, CAMERA), **blank), rectified=False)
    assert lens.raw == lens.ideal == CAMERA


def test_a_region_and_uneven_binning_follow_the_specification():
    info = standard.camera_info(HEAD, CAMERA)
    roi = replace(info.roi, x_offset=100, y_offset=40, width=400, height=200)
    lens = decode_lens(replace(info, roi=roi, binning_x=2, binning_y=1), rectified=False)
    camera = lens.rectify(np.zeros((200, 200, 3), np.uint8), 10**6).camera
    assert camera == Camera(200, 200, 250, 500, 109.75, 160)


@pytest.mark.parametrize("k", [np.zeros(9), np.eye(3).ravel()])
def test_an_uncalibrated_camera_is_refused(k):
    info = replace(standard.camera_info(HEAD, CAMERA), k=k, p=np.full(12, np.nan))
    with pytest.raises(BadMessageError, match="calibrate"):
        decode_lens(info, rectified=False)


def test_rectified_images_are_not_rectified_again():
    info = replace(standard.camera_info(HEAD, CAMERA), d=np.array([-0.2, 0.1, 0, 0, 0]))
    assert decode_lens(info, rectified=is_rectified("/direct/image_raw")).distortion
    assert not decode_lens(
        info, rectified=is_rectified("/cam/image_rect_color/compressed")
    ).distortion
