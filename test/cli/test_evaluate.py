import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from depth_perception.cli.evaluate import compare, evaluate
from depth_perception.cli.label import label
from depth_perception.errors import PerceptionError
from depth_perception.simulation.truth import Truth

SMALL = ("--set", "elevation.size_m=20", "--set", "occupancy.size_m=20")


def call(*arguments):
    app = typer.Typer()
    for command in (evaluate, compare, label):
        app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def saved(mine_bag, tmp_path):
    """Folders of depth that is right, and 20% too far."""
    for name, scale in (("right", 1), ("far", 1.2)):
        (tmp_path / name).mkdir()
        for number in range(12):
            np.save(
                tmp_path / name / f"{number}.npy", Truth(mine_bag).frame(number).depth_m * scale
            )
    return tmp_path / "right", tmp_path / "far"


def test_limits_set_the_exit_code_and_compare_names_the_best(mine_bag, saved, tmp_path):
    limit = ("--fail-if", "abs_rel > 0.1")
    outs = [tmp_path / "a", tmp_path / "b"]
    for folder, out, code in zip(saved, outs, (0, 3), strict=True):
        done = call("evaluate", mine_bag, "--predictions", folder, "--out", out, *limit)
        assert done.exit_code == code
    done = call("compare", outs[1], outs[0] / "metrics.json", "--out", tmp_path / "both")
    assert f"Model saved: {saved[0]} is clearly best" in done.output
    results = json.loads((tmp_path / "both" / "metrics.json").read_text())["results"]
    assert [result["depth"]["abs_rel"] for result in results] == pytest.approx([0.2, 0], abs=0.02)


def test_a_bad_input_is_an_error_after_the_rest_are_reported(mine_bag, saved, tmp_path):
    options = ("--predictions", saved[0], "--out", tmp_path / "out")
    with pytest.raises(PerceptionError, match="missing does not exist"):
        call("evaluate", tmp_path / "missing", *options)
    assert not (tmp_path / "out").exists()
    with pytest.raises(PerceptionError, match="1 of 2 could not be scored"):
        call("evaluate", tmp_path / "missing", mine_bag, *options)
    assert (tmp_path / "out" / "report.html").exists()


def test_nothing_of_the_users_is_overwritten(mine_bag, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    for command in ("evaluate", "label"):
        with pytest.raises(PerceptionError, match=r"already holds report\.html"):
            call(command, mine_bag, "--out", tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_label_then_evaluate(mine_bag, tmp_path):
    done = call("label", mine_bag, "--out", tmp_path / "labels", *SMALL)
    assert "Wrote 12 frames" in done.output
    options = ("--model", "none", "--protocol", "Eigen", "--out", tmp_path / "out", *SMALL)
    assert call("evaluate", tmp_path / "labels", *options).exit_code == 0
    (result,) = json.loads((tmp_path / "out" / "metrics.json").read_text())["results"]
    assert (result["truth"], result["protocol"], result["frames"]) == ("labels", "eigen", 12)
