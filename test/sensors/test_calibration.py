import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import quaternion
from depth_perception.geometry.transforms import Transform
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.calibration import camera_info, static_links
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.images import decode_lens
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig

FILE = """image_width: 320
image_height: 200
camera_name: front
camera_matrix: {rows: 3, cols: 3, data: [191, 0, 160, 0, 192, 100, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 1e-2, 0, 0, 0]}
"""


def samples(bag, settings):
    with Bag(bag, Config().updated(settings)) as source:
        return [sample for record in source.records(Problems()) for sample in record.samples]


def frames(given, settings, problems):
    rig = Rig(Config().updated(settings), problems)
    return [
        item for sample in [*given, None] for item in rig.add(sample) if isinstance(item, Frame)
    ]


@pytest.mark.parametrize("camera_info", ["auto", "none"])
def test_a_calibration_file_stands_in_for_camera_info(mine_bag, tmp_path, camera_info):
    (tmp_path / "front.yaml").write_text(FILE)
    settings = {
        "camera.calibration": str(tmp_path / "front.yaml"),
        "topics.camera_info": camera_info,
    }
    (lens,) = {frame.lens for frame in frames(samples(mine_bag, settings), settings, Problems())}
    assert lens.raw == Camera(320, 200, 191, 192, 160, 100)
    assert lens.distortion[:2] == (-0.2, 0.01)


OPENCV = """%YAML:1.0
---
image_width: 320
image_height: 200
camera_matrix: !!opencv-matrix
   dt: d
   data: [ 191., 0., 1.6e+02, 0., 192., 100., 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   data: [ -2.e-01, 1.e-02, 0., 0., 0. ]
"""
ECHOED = """height: 200
width: 320
D: [-0.2, 0.01, 0, 0, 0]
K: [191, 0, 160, 0, 192, 100, 0, 0, 1]
---
"""


@pytest.mark.parametrize("text", [OPENCV, ECHOED, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_a_calibration_file_is_read_as_other_tools_save_it(tmp_path, text):
    (tmp_path / "front.yaml").write_bytes(text.encode())
    info = camera_info(str(tmp_path / "front.yaml"))
    assert (info.width, info.height, *info.k[:3], *info.d[:2]) == (
        320,
        200,
        191,
        0,
        160,
        -0.2,
        0.01,
    )


def test_a_file_keeps_its_region_and_opencvs_fisheye(tmp_path):
    region = "roi: {x_offset: 60, y_offset: 0, width: 200, height: 200, do_rectify: false}\n"
    (tmp_path / "front.yaml").write_text(f"{OPENCV}fisheye_model: 1\n{region}")
    lens = decode_lens(camera_info(str(tmp_path / "front.yaml")), rectified=False)
    assert lens.fisheye and lens.raw == Camera(200, 200, 191, 192, 100, 100)


def test_a_calibration_file_without_its_matrix_is_named(mine_bag, tmp_path):
    (tmp_path / "front.yaml").write_text(FILE.replace("camera_matrix", "matrix"))
    with pytest.raises(PerceptionError, match="camera_matrix is missing"):
        samples(mine_bag, {"camera.calibration": str(tmp_path / "front.yaml")})


def test_a_missing_link_is_named_and_can_be_given(mine_bag):
    whole = samples(mine_bag, {})
    (link,) = [s for s in whole if isinstance(s, Transform) and s.child == "camera_optical"]
    lacking, problems = [s for s in whole if s is not link], Problems()
    assert not frames(lacking, {}, problems)
    assert "and 'camera_optical'" in problems.causes["image dropped"]

    numbers = [
        *link.parent_from_child[:3, 3].tolist(),
        *quaternion(link.parent_from_child).tolist(),
    ]
    given = frames(
        lacking, {"frames.static": f"{link.parent} /camera_optical {numbers};"}, problems
    )
    expected = frames(whole, {}, problems)
    np.testing.assert_allclose(given[5].lidar_points_m(), expected[5].lidar_points_m(), atol=1e-4)


@pytest.mark.parametrize("text", ["a b 1 2 3", "1 2 3 0 0 0 1 a b", "a b 0 0 0 0 0 90 1", "a"])
def test_a_malformed_link_shows_the_form(text):
    with pytest.raises(PerceptionError, match="parent child x y z qx qy qz qw"):
        static_links(text)
