"""The settings of segmentation."""

from depth_perception.config.section import Section


class SemanticsConfig(Section):
    pass
