"""The settings of segmentation."""

from pydantic import Field

from depth_perception.config.section import Section, number


class SemanticsConfig(Section):
    model: str = Field(
        "auto",
        min_length=1,
        description="A segmenter's name or card, or `none`; `auto`: the depth model's own labels",
    )
    rate_hz: float = number(2.0, 0.01, 100, "The most images a second that a segmenter takes")
    mud_cost: int = number(60, 0, 100, "Least cost of mud in the costmap; over 90 it is a hazard")
    water_cost: int = number(90, 0, 100, "Least cost of water, which hides its depth")
