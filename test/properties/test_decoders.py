"""A decoder gives what was sent, or refuses with a BadMessageError: never anything else."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from depth_perception.config import Config
from depth_perception.errors import BadMessageError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.transforms import Transform
from depth_perception.messages import standard
from depth_perception.messages.typestore import make
from depth_perception.sensors.clouds import decode_sweep
from depth_perception.sensors.images import decode_lens, decode_picture
from depth_perception.sensors.motion import decode_imu, decode_transforms
from depth_perception.sensors.topics import decode

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STAMP_NS = 1_700_000_000_500_000_000
HEAD = standard.header(STAMP_NS, "sensor")
SIZES = st.integers(0, 9) | st.sampled_from([2**16, 2**31, 2**32 - 1])
BUFFERS = st.integers(0, 2**16).map(
    lambda seed: np.random.default_rng(seed).integers(0, 256, seed % 600, np.uint8)
)
ENCODINGS = ["rgb8", "BGRA8", "mono16", "yuv422", "nv12", "bayer_rggb8", "bayer_grbg16", "32FC1"]
PICTURES = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3)))


def refused_or(decoder, *arguments):
    try:
        return decoder(*arguments)
    except BadMessageError as error:
        assert "\n" not in str(error)
        return None


@given(PICTURES, st.sampled_from(["rgb", "bgr", "rgba", "bgra"]), st.integers(0, 7))
def test_pixels_survive_any_order_and_padding(rgb, order, padding):
    sent = np.dstack([rgb, rgb[..., 0]])[..., ["rgba".index(name) for name in order]]
    rows = np.pad(sent.reshape(len(rgb), -1), ((0, 0), (0, padding)))
    message = replace(
        standard.image(HEAD, sent, f"{order}8"), step=rows.shape[1], data=rows.ravel()
    )
    np.testing.assert_array_equal(decode_picture(message).rgb(), rgb)


@given(SIZES, SIZES, SIZES, st.sampled_from(ENCODINGS), st.booleans(), BUFFERS)
def test_any_image_header_is_honoured_or_refused(width, height, step, encoding, big, data):
    message = make("sensor_msgs/Image", HEAD, height, width, encoding, big, step, data)
    rgb = refused_or(decode_picture(message).rgb)
    assert rgb is None or (rgb.shape, rgb.dtype) == ((height, width, 3), np.uint8)


@given(PICTURES, st.sampled_from([".jpg", ".png"]), st.floats(0, 0.9))
def test_a_compressed_image_that_was_cut_short_is_refused(bgr, kind, share):
    data = cv2.imencode(kind, bgr)[1].ravel()
    message = make("sensor_msgs/CompressedImage", HEAD, "", data)
    assert decode_picture(message).rgb().shape == bgr.shape
    assert (
        refused_or(decode_picture(replace(message, data=data[: int(share * len(data))])).rgb)
        is None
    )


FIELDS = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 9)), min_size=7, max_size=7)


@given(FIELDS, st.integers(0, 5) | SIZES, st.integers(1, 3), st.integers(14, 24) | SIZES, BUFFERS)
def test_any_cloud_gives_finite_returns_or_is_refused(places, width, height, point_step, data):
    names = ("x", "y", "z", "time", "ring", "intensity", "tag")
    fields = [
        make("sensor_msgs/PointField", name, offset, kind, 1)
        for name, (offset, kind) in zip(names, places, strict=True)
    ]
    cloud = make(
        "sensor_msgs/PointCloud2", HEAD, height, width, fields, False, point_step, 0, data, True
    )
    if sweep := refused_or(decode_sweep, cloud):
        assert np.isfinite(sweep.points_m).all()
        assert sweep.points_m.any(axis=1).all()
        assert sweep.time_s is None or np.abs(sweep.time_s).max() <= 2


@given(st.floats(0.002, 0.5), st.floats(-1, 0), st.sampled_from([1, 1e3, 1e6, 1e9]), st.booleans())
def test_point_times_of_any_unit_and_origin_agree(lasting_s, start, per_second, absolute):
    time_s = (np.linspace(0, 1, 8) + start) * lasting_s
    values = (time_s + absolute * STAMP_NS / 1e9) * per_second
    cloud = standard.point_cloud(HEAD, standard.point_records(np.ones((8, 3)), timestamp=values))
    np.testing.assert_allclose(decode_sweep(cloud).time_s, time_s, atol=2e-6)


@given(st.binary(max_size=200))
def test_any_bytes_are_a_livox_sweep_or_refused(data):
    samples = refused_or(decode, "lidar", b"\0\1\0\0" + data, {}, Config())
    assert samples is None or np.isfinite(samples[0].points_m).all()


@given(st.sampled_from("kpd"), st.integers(0, 11), st.floats(), SIZES, SIZES)
def test_any_calibration_gives_a_working_lens_or_is_refused(name, index, value, binning, region):
    info = standard.camera_info(HEAD, Camera(16, 12, 20.0, 20.0, 8.0, 6.0))
    getattr(info, name)[index % len(getattr(info, name))] = value
    info = replace(info, binning_x=binning, roi=replace(info.roi, width=region, height=region))
    lens = refused_or(lambda: decode_lens(info, rectified=False))
    if lens and (image := refused_or(lens.rectify, np.zeros((12, 16, 3), np.uint8), 10_000)):
        assert np.isfinite(image.camera.matrix).all()
        assert (
            1e-3 < min(image.camera.fx, image.camera.fy) <= max(image.camera.matrix.ravel()) < 1e9
        )


@given(st.lists(st.floats() | st.floats(-1, 1), min_size=7, max_size=7))
def test_any_pose_is_rigid_or_refused(numbers):
    message = standard.transforms([Transform(0, "a", "b", np.eye(4))])
    moved = message.transforms[0].transform
    moved.translation = make("geometry_msgs/Vector3", *numbers[:3])
    moved.rotation = make("geometry_msgs/Quaternion", *numbers[3:])
    with np.errstate(over="ignore"):
        links = refused_or(lambda: decode_transforms(message, static=False))
    for link in links or ():
        rotation = link.parent_from_child[:3, :3]
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)


@given(st.lists(st.floats(width=32) | st.floats(-1, 1), min_size=10, max_size=10))
def test_any_imu_reading_is_finite_or_refused(numbers):
    message = standard.imu(HEAD, np.array(numbers[:3]), np.array(numbers[3:6]), np.eye(4))
    message.orientation = make("geometry_msgs/Quaternion", *numbers[6:])
    if imu := refused_or(decode_imu, message):
        known = [each for each in (imu.force, imu.up, imu.turning_rad_s) if each is not None]
        assert np.isfinite(known).all()
