"""Limits on a result, for a user's CI."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.score import Score, look_up

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(
    r"\s*([\w. -]+?)\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*"
)
_GROUPS = ("depth", "network", "labels", "elevation", "occupancy", "timing", "frames", "images")


@dataclass(frozen=True)
class Threshold:
    name: str
    comparison: str
    limit: float


def parse_thresholds(text: str) -> list[Threshold]:
    """From `depth.abs_rel > 0.05, coverage < 90%`. A bare name is one of the published depth."""
    thresholds = []
    for part in filter(str.strip, text.split(",")):
        if not (found := _FORM.fullmatch(part)):
            raise PerceptionError(
                f"a limit reads like 'depth.abs_rel > 0.05', in quotes, not '{part.strip()}'"
            )
        name, comparison, number, percent = found.groups()
        name = name if name.partition(".")[0] in _GROUPS else f"depth.{name}"
        in_percent = percent and not name.endswith("mape")
        thresholds.append(Threshold(name, comparison, float(number) / (100 if in_percent else 1)))
    return thresholds


def breaches(thresholds: Sequence[Threshold], scores: Sequence[Score]) -> list[str]:
    """A figure that a result lacks is a breach too: nothing passes by not being measured."""
    found = []
    for result in (score.summary for score in scores):
        for each in thresholds:
            value, about = look_up(result, each.name), f"{result['input']}, {result['model']}"
            if not isinstance(value, int | float):
                found.append(f"{about}: metrics.json has no figure {each.name}")
            elif _COMPARISONS[each.comparison](value, each.limit):
                found.append(f"{about}: {each.name} = {value:.4g} {each.comparison} {each.limit:g}")
    return found
