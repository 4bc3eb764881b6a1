import os
import resource
from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.inference.card import find_card
from depth_perception.inference.loader import load_network
from depth_perception.inference.prior import Prior
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact import site
from depth_perception.training.compact.learner import predict
from depth_perception.training.compact.model import read_network
from depth_perception.training.compact.train import train
from depth_perception.training.compact.views import View
from depth_perception.training.recipe import ON_SITE

ROAD, CAR = 40, 10  # SemanticKITTI's ids


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.setattr(site, "HEIGHT", 40)
    monkeypatch.setattr(site, "WIDTH", 64)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def quiet(name):
    return lambda done, total: None


def interrupted(name):
    def report(done, total):
        if name == "training" and done == 5:
            raise KeyboardInterrupt

    return report


def reads_nothing(name):
    assert name == "training"
    return quiet(name)


def walls(folder, focal_px=100, shape=(80, 128), count=10, ids=(ROAD, CAR), depth_shape=None):
    """A red wall at 30 m, and a green one at 60 m to its right. The top rows have no truth."""
    for name in ("images", "depth", "ids"):
        (folder / name).mkdir(parents=True)
    (folder / "dataset.yaml").write_text(f"{{fx: {focal_px}, units_per_m: 100}}")
    for number in range(count):
        left = np.indices(shape)[1] < shape[1] // 4 + 4 * number
        depth = np.where(left, 3000, 6000) * (np.indices(shape)[0] >= 20)
        depth = cv2.resize(depth.astype(np.uint16), (depth_shape or shape)[::-1], interpolation=0)
        colour = np.where(left[..., None], (0, 0, 200), (0, 200, 0)).astype(np.uint8)
        cv2.imwrite(str(folder / "images" / f"{number}.png"), colour)
        cv2.imwrite(str(folder / "depth" / f"{number}.png"), depth)
        cv2.imwrite(str(folder / "ids" / f"{number}.png"), np.where(left, *ids).astype(np.uint8))
    return folder


def labelled(folder):
    return Config().updated({"evaluation.class_files": str(folder / "ids")})


def test_a_resumed_training_gives_the_same_model_which_runs_and_is_never_overwritten(tmp_path):
    data = walls(tmp_path / "walls")
    recipe, config = replace(ON_SITE, sources=[data], steps=16, rate=0.1), labelled(data)
    whole = train(recipe, config, tmp_path / "whole", quiet)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, config, tmp_path / "cut", interrupted)
    with pytest.raises(PerceptionError, match="checkpoint of another training"):
        train(replace(recipe, seed=1), config, tmp_path / "cut", quiet)
    was = (ids := data / "ids" / "0.png").stat()
    os.utime(ids, (0, 0))
    with pytest.raises(PerceptionError, match="its input files have changed"):
        train(recipe, config, tmp_path / "cut", quiet)
    os.utime(ids, ns=(was.st_atime_ns, was.st_mtime_ns))
    resumed = train(recipe, config, tmp_path / "cut", reads_nothing)
    with pytest.raises(PerceptionError, match="already holds a model"):
        train(recipe, config, tmp_path / "cut", quiet)
    assert resumed.abs_rel == whole.abs_rel < whole.abs_rel_before
    assert find_card(str(resumed.card)).labels.names == ("drivable ground", "vehicle")
    assert not [path for path in (tmp_path / "cut").iterdir() if path.is_dir()]

    # The engine, on a larger image of the same view, gives what was learnt.
    model = Config().updated({"model.name": str(resumed.card), "model.precision": "fp32"}).model
    rgb = cv2.imread(str(data / "images" / "5.png"))[..., ::-1].copy()
    prior = load_network(model, has_lidar=False)[0](rgb, 100.0)
    view = View(rgb[::2, ::2].copy(), None, None, 50.0)
    depth_m, _ = predict(read_network(str(resumed.card)), view)
    np.testing.assert_allclose(1 / prior.inverse_depth, depth_m.clip(max=745), rtol=0.01)


def test_a_full_disk_leaves_no_part_of_a_checkpoint(tmp_path):
    recipe = replace(ON_SITE, sources=[walls(tmp_path / "walls")], steps=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(PerceptionError, match="disk is full"):
            train(recipe, Config(), tmp_path / "out", quiet)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "out").rglob("*.pt"))


def test_sources_are_brought_to_one_focal_length_and_field_of_view(tmp_path):
    sources = [walls(tmp_path / "wide"), walls(tmp_path / "long", 150, (120, 144), count=2)]
    material = site.site_material(sources, Config(), 100, None, quiet)
    assert (len(material.learn), len(material.held_out)) == (7 + 2, 2)
    assert {view.rgb.shape for view in material.learn} == {(40, 48, 3)}
    assert [view.focal_px for view in material.learn] == pytest.approx([50] * 9)
    assert material.shape == material.held_out[0].labels.shape == (40, 64)
    assert material.classes == ()
    for view in material.learn:
        assert (view.depth_m[10:][view.rgb[10:, :, 0] == 200] == 30).all()


def test_a_teacher_is_fitted_to_the_truth_and_fills_only_its_gaps(tmp_path):
    def teacher(rgb, focal_px):
        return Prior(np.where(rgb[..., 0], 7, 4).astype(np.float32), "disparity")

    view = site.site_material([walls(tmp_path)], Config(), 8, teacher, quiet).learn[0]
    assert np.isnan(view.taught_m[10:]).all()
    np.testing.assert_allclose(view.taught_m[:10], view.depth_m[-10:], rtol=0.01)


def test_a_bag_gives_stacked_depth_and_its_geometric_classes_are_no_labels(mine_bag):
    material = site.site_material([mine_bag], Config(), 8, None, quiet)
    exact = Config().updated({"evaluation.truth": "exact"})
    known = site.site_material([mine_bag], exact, 8, None, quiet)
    assert np.nanmedian(np.abs(material.learn[2].depth_m / known.learn[2].depth_m - 1)) < 0.03
    assert (material.learn[2].labels == UNLABELLED).all()
    assert {"sky", "drivable ground", "mud"} <= set(known.classes)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"ids": (3, 7)}, "unknown classes: id 3, id 7"),
        ({"depth_shape": (80, 80)}, "depth of 80x80 for an image of 128x80"),
        ({"count": 3}, "8 or more images"),
        ({"count": 0}, "walls"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, fault, message):
    data = walls(tmp_path / "walls", **fault)
    with pytest.raises(PerceptionError, match=message):
        train(replace(ON_SITE, sources=[data]), labelled(data), tmp_path / "out", quiet)
    assert not (tmp_path / "out").exists()


def test_only_a_compact_network_can_be_started_from(tmp_path):
    with pytest.raises(PerceptionError, match="cannot start from zoedepth"):
        train(replace(ON_SITE, start="zoedepth"), Config(), tmp_path, quiet)
