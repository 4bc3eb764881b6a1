"""Calibration that the user gives in the settings, where the topics have none or a wrong one."""

import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from depth_perception.config import read_yaml
from depth_perception.errors import BadMessageError, PerceptionError
from depth_perception.geometry.poses import from_quaternion
from depth_perception.geometry.transforms import Transform
from depth_perception.sensors.headers import frame_name
from depth_perception.sensors.images import decode_lens

# The names in the file of camera_calibration, and those in a CameraInfo that was echoed.
_ECHOED = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "k",
    "projection_matrix": "p",
    "distortion_coefficients": "d",
}
_REGION = ("x_offset", "y_offset", "width", "height")


@cache
def camera_info(path: str) -> Any:
    """A calibration file, with the attributes of a CameraInfo."""
    file = {str(name).lower(): value for name, value in read_yaml(Path(path)).items()}
    if isinstance(roi := file.get("roi"), dict):
        file |= {f"roi.{name}": value for name, value in roi.items()}

    def numbers(name: str, shape: tuple[int, ...], default: object = None) -> Any:
        value = file.get(name, file.get(_ECHOED.get(name, name), default))
        try:
            data = value["data"] if isinstance(value, dict) else value
            array = np.array(data, float).reshape(shape)
        except (KeyError, TypeError, ValueError):
            array = np.array(np.nan)
        if not np.isfinite(array).all():
            raise PerceptionError(
                f"{path}: {name} is missing, or is not the numbers that ROS writes"
            )
        return array

    info = SimpleNamespace(
        width=int(numbers("image_width", ())),
        height=int(numbers("image_height", ())),
        k=numbers("camera_matrix", (9,)),
        p=numbers("projection_matrix", (12,), [0] * 12),
        d=numbers("distortion_coefficients", (-1,)),
        distortion_model=file.get("distortion_model", "fisheye" * bool(file.get("fisheye_model"))),
        binning_x=int(numbers("binning_x", (), 0)),
        binning_y=int(numbers("binning_y", (), 0)),
        roi=SimpleNamespace(**{name: int(numbers(f"roi.{name}", (), 0)) for name in _REGION}),
    )
    try:
        decode_lens(info, rectified=True)
    except BadMessageError as error:
        raise PerceptionError(f"{path}: {error}") from None
    return info


def static_links(setting: str) -> dict[str, Transform]:
    """By child, from `frames.static`."""
    links = {}
    for line in filter(str.strip, re.split("[;\n]", setting)):
        words = re.findall(r"[^\s,\[\]'\"]+", line)
        try:
            parent, child = map(frame_name, words[:2])
            numbers = np.array(words[2:], float).reshape(7)
        except ValueError:
            numbers = np.zeros(7)
        if not (np.isfinite(numbers).all() and abs(np.linalg.norm(numbers[3:]) - 1) < 0.01):
            raise PerceptionError(
                f"frames.static: '{line.strip()}' is not 'parent child x y z qx qy qz qw' "
                "with a unit quaternion"
            )
        links[child] = Transform(0, parent, child, from_quaternion(numbers[3:], numbers[:3]), True)
    return links
