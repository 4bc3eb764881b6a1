import pytest

from depth_perception.config import Topics
from depth_perception.errors import PerceptionError
from depth_perception.sensors.topics import choose_inputs

RIG = {
    "/front/image_raw": "Image",
    "/front/image_raw/compressed": "CompressedImage",
    "/front/camera_info": "CameraInfo",
    "/front/depth/image_rect_raw": "Image",
    "/front/depth/camera_info": "CameraInfo",
    "/ouster/points": "PointCloud2",
    "/imu/data": "Imu",
    "/imu/data_raw": "Imu",
    "/depth_perception/depth/points": "PointCloud2",
}
REAR = {"/rear/image_raw/compressed": "CompressedImage", "/rear/camera_info": "CameraInfo"}


def chosen(topics, **wanted):
    available = {name: f"sensor_msgs/msg/{kind}" for name, kind in topics.items()}
    return {role: i.topic for role, i in choose_inputs(available, Topics(**wanted)).items()}


def test_an_ordinary_rig_needs_no_setting():
    assert chosen(RIG) == {
        "image": "/front/image_raw",
        "camera_info": "/front/camera_info",
        "lidar": "/ouster/points",
        "imu": "/imu/data",
    }


def test_two_cameras_are_listed_ready_to_paste():
    options = "topics.image=/front/image_raw or topics.image=/rear/image_raw/compressed"
    with pytest.raises(PerceptionError, match=options):
        chosen(RIG | REAR)


def test_a_named_camera_brings_its_own_calibration():
    topics = chosen(RIG | REAR, image="rear/image_raw", lidar="none")
    assert topics["image"] == "/rear/image_raw/compressed"
    assert topics["camera_info"] == "/rear/camera_info"
    assert "lidar" not in topics


def test_a_zstd_copy_is_no_second_camera():
    assert chosen(RIG | {"/front/image_raw/zstd": "CompressedImage"}) == chosen(RIG)


@pytest.mark.parametrize(
    ("image", "info", "used"),
    [
        ("/stereo/left/image_raw", "/stereo/right/camera_info", False),
        ("/camera/color/image_raw", "/camera/depth/camera_info", False),
        ("/sensors/cam0/image", "/calibration/cam0/camera_info", True),
        ("/image_raw/compressed", "/camera/camera_info", True),
        ("/camera/rect/image", "/camera_info", True),
    ],
)
def test_another_cameras_calibration_is_used_only_if_it_is_named(image, info, used):
    topics = {image: "Image", info: "CameraInfo"}
    assert ("camera_info" in chosen(topics)) == used
    assert chosen(topics, camera_info=info)["camera_info"] == info
