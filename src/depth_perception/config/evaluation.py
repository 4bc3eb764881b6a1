"""The settings of scoring, labelling and replay."""

from typing import Literal

from pydantic import Field

from depth_perception.config.section import Section, number


class EvaluationConfig(Section):
    anchor_every: int = number(4, 2, 64, "Give the pipeline one ring in this many; score the rest")
    no_lidar: bool = Field(False, description="Give the pipeline no LiDAR, and score on all of it")
    protocol: Literal["ours", "eigen", "forest", "forest_near"] = Field(
        "ours", description="Which pixels count, and out to what depth"
    )
    alignment: Literal["auto", "none", "median", "scale_shift"] = Field(
        "auto", description="How each image is fitted to its truth; `auto` is the protocol's way"
    )
    truth: str = Field(
        "", description="A folder from `label`, or `exact` in a simulated bag; empty: the input's"
    )
    classes: str = Field(
        "auto", min_length=1, description="A built-in class set such as `rellis`, or a class file"
    )
    class_files: str = Field("", description="Folder of class ids: .png by image, .label by sweep")
    map_every: int = number(5, 1, 1000, "Score a bag's maps at one image in this many")
    stack_s: float = number(1.5, 0, 10, "`label` stacks the sweeps this long before and after")
    predictions: str = Field("", description="Score the files in this folder instead of a model")
    prediction_units_per_m: float = number(256.0, 1e-3, 1e6, "Of saved depth in whole numbers")
    prediction_grid: Literal["auto", "semantickitti", "unscenes3d"] = Field(
        "auto", description="Of saved occupancy; `auto` is UnScenes3D's on that data set alone"
    )
    fail_if: str = Field("", description="Fail on any of these, as in `depth.abs_rel > 0.05, ...`")
    lock_step: bool = Field(False, description="Replay waits for the nodes, which drop nothing")
    bag: str = Field("", description="The bag or data set that `evaluator_node` replays")
    out: str = Field("", description="The folder that `evaluator_node` writes its report to")
    allow_network: bool = Field(False, description="Let `evaluator_node` replay beyond localhost")
