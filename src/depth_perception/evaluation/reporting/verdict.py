"""Which model and settings did best, and whether the recordings can tell."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from depth_perception.config import AUTO
from depth_perception.evaluation.metrics.series import margin, pooled
from depth_perception.evaluation.score import Score, look_up

RANKED_BY = "depth.usable"
FIGURES = (
    *(RANKED_BY, "depth.abs_rel", "network.abs_rel", "depth.rmse_m", "depth.coverage"),
    *("depth.within_2_sigma", "elevation.rmse_m", "occupancy.iou", "occupancy.miou"),
    *("timing.latency_s.p50", "timing.latency_s.p95", "timing.rate_hz"),
)
# These say where things are, or are stated by the table itself.
_NOT_A_CHOICE = (
    *("topics.", "frames.", "model.name"),
    *(f"evaluation.{name}" for name in ("bag", "out", "fail_if", "truth", "class", "prediction")),
    *(f"evaluation.{name}" for name in ("protocol", "alignment", "allow_network", "lock_step")),
)
Interval = tuple[float, float | None]  # A mean, and half its 95% interval


@dataclass(frozen=True)
class Row:
    name: str
    scores: list[Score]  # Those that its figures are of
    figures: dict[str, Interval | None]
    behind: Interval | None = None  # By how much the first row beats it, frame for frame

    @property
    def clearly_behind(self) -> bool:
        return bool(self.behind and self.behind[1] is not None and self.behind[0] > self.behind[1])


@dataclass(frozen=True)
class Verdict:
    """Of the results that were measured in one way."""

    protocol: str
    alignment: str
    truth: str
    ranked_by: str
    rows: list[Row]  # The best first
    same_inputs: bool  # Else the rows cannot be compared
    left_out: list[str]  # Inputs that some row lacks

    def sentence(self) -> str:
        best, others = self.rows[0], self.rows[1:]
        if not (figure := best.figures[self.ranked_by]) or not figure[0]:
            return "No metric depth was published; only the network alone was scored."
        does = f"gets {figure[0]:.1%} of depths right to within 10%"
        if self.ranked_by != RANKED_BY:
            does = f"reaches an IoU of {figure[0]:.3f}"
        if not others:
            return f"Model {best.name} {does}."
        if not self.same_inputs:
            return "These results share no input, so none can be called the best."
        if close := ", ".join(f"model {row.name}" for row in others if not row.clearly_behind):
            return f"Model {best.name} leads and {does}, but this data cannot tell it from {close}."
        return f"Model {best.name} is clearly best: it {does}."

    def summary(self) -> dict[str, Any]:
        return {
            **{
                name: getattr(self, name)
                for name in ("protocol", "alignment", "truth", "ranked_by")
            },
            "text": self.sentence(),
            "rows": [
                {
                    "name": row.name,
                    "inputs": [score.summary["input"] for score in row.scores],
                    "figures": row.figures,
                    "behind": row.behind,
                }
                for row in self.rows
            ],
        }


def contestants(scores: Sequence[Score]) -> list[str]:
    """For each score: its model, with the settings in which the scores differ."""
    configs = [score.summary["config"] for score in scores]
    varied = [
        name
        for name in configs[0]
        if not name.startswith(_NOT_A_CHOICE)
        and len({repr(each.get(name)) for each in configs}) > 1
    ]
    cards: dict[str, set[str]] = defaultdict(set)
    for score in scores:
        cards[score.summary["model"]].add(_card(score))
    names, seen = [], Counter[tuple[object, ...]]()
    for score, config in zip(scores, configs, strict=True):
        settings = ", ".join(
            f"{name.removeprefix('evaluation.')}={config.get(name)}" for name in varied
        )
        name = score.summary["model"]
        name = (_card(score) or name) if len(cards[name]) > 1 else name
        name += f" ({settings})" if settings else ""
        seen[entry := (name, _input(score), _way(score))] += 1
        names.append(name if seen[entry] == 1 else f"{name} #{seen[entry]}")
    return names


def verdicts(scores: Sequence[Score]) -> list[Verdict]:
    ways: dict[tuple[str, str, str], dict[str, dict[str, Score]]] = defaultdict(dict)
    for name, score in zip(contestants(scores), scores, strict=True):
        ways[_way(score)].setdefault(name, {})[_input(score)] = score
    return [_verdict(way, entered) for way, entered in ways.items()]


def _verdict(way: tuple[str, str, str], entered: dict[str, dict[str, Score]]) -> Verdict:
    inputs = {key: score.summary["input"] for own in entered.values() for key, score in own.items()}
    shared = [key for key in inputs if all(key in own for own in entered.values())]
    rows = [
        Row(name, scores, {figure: _pooled(scores, figure) for figure in FIGURES})
        for name, own in entered.items()
        for scores in [[own[key] for key in shared or own]]
    ]
    depthless = any(not row.scores[0].summary["depth"] for row in rows)
    ranked_by = "occupancy.iou" if depthless else RANKED_BY
    rows.sort(key=lambda row: -(row.figures[ranked_by] or (0, None))[0])
    if shared:
        # A row that lacks the hard frames must not lead for that.
        first = rows[0]
        rows.sort(key=lambda row: (_lead(first, row, ranked_by) or (np.inf, None))[0])
        rows[1:] = [
            Row(r.name, r.scores, r.figures, _lead(rows[0], r, ranked_by)) for r in rows[1:]
        ]
    left_out = [name for key, name in inputs.items() if shared and key not in shared]
    return Verdict(*way, ranked_by, rows, bool(shared), left_out)


def _pooled(scores: Sequence[Score], figure: str) -> Interval | None:
    """Over the inputs that have the figure."""
    group, _, name = figure.partition(".")
    having = [score.summary for score in scores if look_up(score.summary, figure) is not None]
    means = [look_up(summary, figure) for summary in having]
    margins = [look_up(summary, f"{group}.margin_95.{name}") for summary in having]
    return pooled(means, margins) if having else None


def _lead(best: Row, other: Row, figure: str) -> Interval | None:
    """Paired, so that the difficulty of a frame, which both meet, cancels."""
    means, margins = [], []
    for pair in zip(best.scores, other.scores, strict=True):
        ours, theirs = (
            {
                frame: value
                for frame, value in zip(
                    score.frames.get("frame", ()), score.frames.get(figure, ()), strict=False
                )
                if value is not None
            }
            for score in pair
        )
        leads = [value - theirs[frame] for frame, value in ours.items() if frame in theirs]
        totals = [look_up(score.summary, figure) for score in pair]
        if None in totals:
            return None
        means.append(float(np.mean(leads)) if leads else totals[0] - totals[1])
        apart = [look_up(score.summary, figure.replace(".", ".margin_95.")) for score in pair]
        margins.append(
            margin(leads) if leads else None if None in apart else float(np.hypot(*apart))
        )
    return pooled(means, margins)


def _card(score: Score) -> str:
    """The path that was given for its model, if any. Two cards may bear one name."""
    given = score.summary["config"].get("model.name", AUTO)
    if given == AUTO or score.summary["config"].get("evaluation.predictions"):
        return ""
    return str(PurePath(given)).removesuffix("/card.yaml")


def _input(score: Score) -> str:
    return str(score.summary.get("input_id") or score.summary["input"])


def _way(score: Score) -> tuple[str, str, str]:
    summary = score.summary
    alignment = look_up(summary, "depth.alignment") or "none"
    return summary.get("protocol", "ours"), alignment, summary.get("truth", "withheld LiDAR")
