"""Every setting, once: the source of the YAML presets, ROS parameters and CLI overrides."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from depth_perception.config.evaluation import EvaluationConfig as EvaluationConfig
from depth_perception.config.section import Section, number
from depth_perception.config.semantics import SemanticsConfig as SemanticsConfig
from depth_perception.config.terrain import ElevationConfig as ElevationConfig
from depth_perception.config.terrain import OccupancyConfig as OccupancyConfig
from depth_perception.config.terrain import PlannerConfig as PlannerConfig
from depth_perception.config.terrain import VehicleConfig as VehicleConfig
from depth_perception.config.yaml_file import read_yaml as read_yaml
from depth_perception.errors import PerceptionError
from depth_perception.files import share_folder

AUTO: Final = "auto"
NONE: Final = "none"
PRESETS = ("vehicle", "uav")


def _topic(carries: str) -> Any:
    return Field(AUTO, min_length=1, description=f"{carries}; `auto` finds it by type, or `none`")


def _offset(stamps: str) -> Any:
    return number(0.0, -4e9, 4e9, f"Added to the stamps of {stamps}")


def words(listed: object) -> list[str]:
    """The items of a list, or of a text that has commas, spaces or brackets between them."""
    return re.findall(r"[^\s,;\[\]'\"]+", str(listed))


class Topics(Section):
    image: str = _topic("Image or CompressedImage topic")
    camera_info: str = _topic("CameraInfo topic")
    lidar: str = _topic("PointCloud2 or Livox CustomMsg topic, or a list of them")
    imu: str = _topic("Imu topic")
    odometry: str = _topic("Odometry topic")
    range: str = _topic("Range topic of a rangefinder")

    @field_validator("*", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        if not isinstance(value, str | list | tuple):
            return value
        names = [n.lower() if n.lower() in (AUTO, NONE) else n.rstrip("/") for n in words(value)]
        names = list(dict.fromkeys(names))
        if len(names) > 1 and {AUTO, NONE} & set(names):
            raise ValueError("a list holds only names of topics")
        return ",".join(names)

    @field_validator("image", "camera_info", "imu", "odometry", "range")
    @classmethod
    def _single(cls, value: str) -> str:
        if "," in value:
            raise ValueError("name one topic; only topics.lidar takes several")
        return value

    @property
    def lidars(self) -> list[str]:
        """The LiDAR topics that are named."""
        return [] if self.lidar in (AUTO, NONE) else self.lidar.split(",")


class Frames(Section):
    odom: str = Field("odom", min_length=1, description="Fixed frame of the maps, z up")
    base: str = Field("base_link", min_length=1, description="Frame of the vehicle, x forward")
    static: str = Field(
        "",
        description="Links to add or replace: `parent child x y z qx qy qz qw; ...`",
    )
    lidar: str = Field(
        "", description="Each LiDAR's own frame, for clouds sent in another; empty goes by names"
    )

    @field_validator("odom", "base", mode="before")
    @classmethod
    def _as_in_messages(cls, value: object) -> object:
        return value.strip().lstrip("/") if isinstance(value, str) else value

    @field_validator("static", "lidar", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return "; ".join(map(str, value)) if isinstance(value, list | tuple) else value


class ModelConfig(Section):
    name: str = Field(
        AUTO, min_length=1, description="`auto`, a catalogue name, a model card's path, or `none`"
    )
    backend: Literal["auto", "tensorrt", "openvino", "torch"] = Field(
        AUTO, description="`auto` is TensorRT or else torch on an NVIDIA GPU, OpenVINO without one"
    )
    precision: Literal["auto", "fp32"] = Field(
        AUTO, description="`auto` is the fastest that stays within 1% of FP32"
    )
    calibration: str = Field("", description="Folder of camera frames, to try INT8 on a CPU")


class CameraConfig(Section):
    calibration: str = Field("", description="A calibration YAML file, used instead of CameraInfo")
    images: Literal["auto", "raw", "rectified"] = Field(
        AUTO, description="`auto` takes a topic named like `image_rect` as rectified already"
    )
    height_m: float = number(0.0, 0, 50, "Above the ground; 0 takes it from the transforms")
    time_offset_s: float = _offset("the camera")


class LidarConfig(Section):
    time_offset_s: float = _offset("the LiDAR")
    further_offsets_s: str = Field(
        "", description="A list of the same for the second LiDAR and on; empty takes the first's"
    )
    min_range_m: float = number(1.0, 0.05, 20, "Nearer returns are the vehicle's own body")
    max_gap_s: float = number(0.15, 0.01, 2, "Longest time between an image and its sweep")

    @field_validator("further_offsets_s", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> str:
        offsets_s = [float(word) for word in words(value)]
        if not all(abs(offset_s) <= 4e9 for offset_s in offsets_s):
            raise ValueError("each must be a number of seconds")
        return ",".join(map(str, offsets_s))


class MotionConfig(Section):
    source: Literal["auto", "tf", "odometry", "lidar", "none"] = Field(
        AUTO, description="Where the pose comes from; `auto` takes the first of these that works"
    )
    time_offset_s: float = _offset("`/tf` and the Odometry topic")
    imu_time_offset_s: float = _offset("the IMU")
    max_delay_s: float = number(
        0.75, 0.2, 10, "A sensor whose stamps lag or lead the others' by more is on another clock"
    )


class DepthConfig(Section):
    max_pixels: int = number(500_000, 10_000, 10_000_000, "Larger images are scaled down to this")
    max_range_m: float = number(100.0, 1, 500, "Greater depths are published as unknown")
    fusion: str = Field("", description="Weights from `train fusion`; empty for the shipped ones")


class Config(Section):
    topics: Topics = Topics()
    frames: Frames = Frames()
    model: ModelConfig = ModelConfig()
    camera: CameraConfig = CameraConfig()
    lidar: LidarConfig = LidarConfig()
    motion: MotionConfig = MotionConfig()
    depth: DepthConfig = DepthConfig()
    semantics: SemanticsConfig = SemanticsConfig()
    elevation: ElevationConfig = ElevationConfig()
    occupancy: OccupancyConfig = OccupancyConfig()
    vehicle: VehicleConfig = VehicleConfig()
    planner: PlannerConfig = PlannerConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    def flat(self) -> dict[str, Any]:
        """The values by dotted name, as ROS parameters have them."""
        return dict(_flatten(self.model_dump()))

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """A copy with settings replaced; `values` is nested or has dotted names."""
        nested = self.model_dump()
        for name, value in _flatten(values):
            # A section whose lines are all commented out, or a text that is left blank.
            if value is None and name in nested:
                continue
            if name not in SETTINGS:
                nearest = get_close_matches(name, SETTINGS, n=1, cutoff=0)[0]
                raise PerceptionError(f"unknown setting '{name}'; the nearest is '{nearest}'")
            section, key = name.split(".")
            nested[section][key] = "" if value is None else value
        try:
            return Config.model_validate(nested)
        except ValidationError as error:
            raise PerceptionError(f"setting {describe(error)}") from None


SETTINGS: dict[str, FieldInfo] = {
    f"{section}.{key}": field
    for section, values in Config()
    for key, field in type(values).model_fields.items()
}


def limits(field: FieldInfo) -> tuple[float, ...]:
    """The least and greatest value of a number; empty for other settings."""
    rules = field.metadata
    return tuple(getattr(rule, end) for end in ("ge", "le") for rule in rules if hasattr(rule, end))


def describe(error: ValidationError) -> str:
    """The first fault that pydantic found, in one line."""
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"]))
    value = "" if isinstance(first["input"], dict) else f" = {first['input']!r}"
    cause = first["msg"].removeprefix("Value error, ")
    return f"{name}{value}: {cause}" if name else cause


def load_config(source: str | Path, base: Config | None = None) -> Config:
    """Read a preset, a ROS parameter file, or the same without `ros__parameters` around it."""
    path = share_folder() / "config" / f"{source}.yaml" if source in PRESETS else Path(source)
    values: dict[str, Any] = {}
    sections: dict[str, str] = {}
    for name, value in _flatten(read_yaml(path)):
        section, _, key = name.rpartition("ros__parameters.")
        before = sections.get(key, "/**.")
        if before not in ("/**.", section) and values[key] != value:
            both = f"'{before[:-1]}' and '{section[:-1]}'"
            raise PerceptionError(f"{path}: {key} differs in {both}; give each a file of its own")
        values[key], sections[key] = value, section
    if not values:
        raise PerceptionError(f"{path} holds no settings")
    values.pop("use_sim_time", None)
    return (base or Config()).updated(values)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
