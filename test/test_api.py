import re
from pathlib import Path

import numpy as np
import pytest

from depth_perception import api
from depth_perception.recordings import offline

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text()


def test_the_examples_of_the_page_work(mine_bag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my_bag").symlink_to(mine_bag)
    Path("my_run").mkdir()
    small = {"elevation.size_m": 32, "occupancy.size_m": 32, "occupancy.height_m": 6}
    config = api.Config().updated(small | {"model.name": "none"})
    with api.Bag(mine_bag, config) as bag:
        offline.run(bag, config, Path("my_run"), lambda *_: None)
    made = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, made)
        made["config"] = config  # For speed.

    assert capsys.readouterr().out.count("(200, 320) lidar") == 12
    assert made["depth"].stamp_ns == made["space"].stamp_ns == 200_000_000
    assert made["depth"].depth_m[140, 160] == pytest.approx(2 * 200 / 40.5, rel=0.02)
    saved = made["latest"][api.ElevationGrid]
    np.testing.assert_equal(made["ground"].layers, saved.layers)
    assert made["ground"].height_at(np.array([[8.0, 0.0]])) == pytest.approx(0, abs=0.02)
    assert np.abs(made["centres_m"][:, 2]).max() < 0.3
    assert made["scores"][0].summary["depth"]["abs_rel"] < 0.1
    assert np.isfinite(made["depth_m"]).any() and np.isfinite(made["layers"]["height"]).any()


def test_the_page_lists_every_public_name():
    assert [name for name in api.__all__ if f"`{name}`" not in PAGE] == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rgb": np.zeros((4, 4, 3))}, "float64, not"),
        ({"rgb": None}, "object, not"),
        ({"stamp_ns": 1_700_000_000.1}, "whole nanoseconds"),
        ({"points_m": np.zeros((3, 500))}, r"not \(N, 3\)"),
        ({"odom_from_base": np.diag([1, 1, -1, 1])}, "base_link in odom is not a"),
    ],
)
def test_arrays_of_the_wrong_form_are_named(given, message):
    rig = api.ArrayRig(api.Config(), api.Camera(4, 4, 4, 4, 2, 2), np.eye(4), np.eye(4))
    with pytest.raises(api.PerceptionError, match=message):
        rig.samples(**{"stamp_ns": 0, "rgb": np.zeros((4, 4, 3), np.uint8)} | given)


def test_a_map_of_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "occupancy.npz", format=2)
    with pytest.raises(api.PerceptionError, match=r"occupancy\.npz is of format 2"):
        api.load_snapshot(tmp_path)
