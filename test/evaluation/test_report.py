import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.report import read_results, write_report
from depth_perception.evaluation.reporting.verdict import verdicts
from depth_perception.evaluation.score import Failure
from depth_perception.evaluation.thresholds import breaches, parse_thresholds


def variant(score, model, gain, **summary):
    usable = (np.array(score.frames["depth.usable"]) + gain).tolist()
    depth = score.summary["depth"] | {"usable": np.mean(usable)}
    summary = score.summary | {"model": model, "depth": depth} | summary
    return replace(score, summary=summary, frames=score.frames | {"depth.usable": usable})


def test_the_verdict_pairs_frames(mine_score):
    noisy = np.repeat([-0.05, 0.04, -0.04, 0.046], 3)
    (steady,) = verdicts([variant(mine_score, "b", -0.001), variant(mine_score, "a", 0)])
    assert steady.sentence().startswith("Model a is clearly best")
    (unsure,) = verdicts([variant(mine_score, "b", noisy), variant(mine_score, "a", 0)])
    assert unsure.sentence().endswith("cannot tell it from model b.")


def test_a_model_that_lacks_the_hard_frames_does_not_lead(mine_score):
    hard = np.repeat([0, -0.5], 6)
    whole, part = variant(mine_score, "whole", hard), variant(mine_score, "part", -0.1)
    part = replace(part, frames={name: column[:6] for name, column in part.frames.items()})
    assert [row.name for row in verdicts([part, whole])[0].rows] == ["whole", "part"]


def test_models_of_one_name_go_by_their_paths(mine_score):
    configs = [mine_score.summary["config"] | {"model.name": f"{n}/site"} for n in ("old", "new")]
    scores = [variant(mine_score, "site", -n / 10, config=each) for n, each in enumerate(configs)]
    assert [row.name for row in verdicts(scores)[0].rows] == ["old/site", "new/site"]


def test_only_like_is_ranked_against_like(mine_score):
    elsewhere = variant(mine_score, "b", 0.01, input="easy", input_id="easy")
    assert "share no input" in verdicts([mine_score, elsewhere])[0].sentence()
    (verdict,) = verdicts([mine_score, elsewhere, variant(mine_score, "b", -0.01)])
    assert ([row.name for row in verdict.rows], verdict.left_out) == (["none", "b"], ["easy"])
    assert len(verdicts([mine_score, variant(mine_score, "b", 0, protocol="eigen")])) == 2
    config = mine_score.summary["config"] | {"evaluation.anchor_every": 8}
    (verdict,) = verdicts([mine_score, variant(mine_score, "none", -0.1, config=config)])
    assert [row.name for row in verdict.rows] == ["none (anchor_every=4)", "none (anchor_every=8)"]


def test_names_stay_text_and_the_page_needs_nothing_else(mine_score, tmp_path):
    name = '=1+1 <marquee a="b">,\n'
    score = variant(mine_score, name, 0, input=name, problems=[name], notice=name)
    write_report(tmp_path, [score, mine_score], [Failure(name, name, name)])
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((tmp_path / "report.html").read_text())
    assert not {"marquee", "script", "link"} & {tag for tag, _ in tags}
    links = [each[key] for _, each in tags for key in ("src", "href") if key in each]
    assert len(links) > 30
    assert all(link.startswith(("data:image/jpeg", "#")) for link in links)
    with (tmp_path / "frames.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["input"] == rows[0]["model"] == f"'{name}"
    assert np.mean([float(row["depth.abs_rel"]) for row in rows]) == pytest.approx(
        mine_score.summary["depth"]["abs_rel"]
    )


def test_results_are_read_back_with_or_without_their_details(mine_score, tmp_path):
    write_report(tmp_path, [mine_score])
    text = (tmp_path / "metrics.json").read_text()
    assert list(json.loads(text))[:2] == ["format", "results"]
    assert read_results(tmp_path)[0][0].frames == mine_score.frames
    (tmp_path / "copy.json").write_text(text)
    (alone,), _ = read_results(tmp_path / "copy.json")
    write_report(tmp_path, [alone, mine_score])
    assert "none #2" in (tmp_path / "report.html").read_text()
    (tmp_path / "copy.json").write_text("{}")
    with pytest.raises(PerceptionError, match=r"copy\.json: it has no 'format'"):
        read_results(tmp_path / "copy.json")


def test_limits(mine_score):
    def broken(text):
        return breaches(parse_thresholds(text), [mine_score])

    assert broken("abs_rel > 0.5, depth.coverage<10%, timing.dropped_frames >= 1") == []
    assert "occupancy.iou = " in broken("occupancy.iou < .99")[0]
    assert "no figure labels.miou" in broken("labels.miou < 0.5")[0]
    assert "no figure network.abs_rel" in broken("network.abs_rel > 9")[0]
    with pytest.raises(PerceptionError, match="in quotes, not 'abs_rel'"):
        broken("abs_rel")
