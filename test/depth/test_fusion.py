"""The shipped fusion, on scenes whose depth is known from geometry."""

from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from depth_perception.config import Config
from depth_perception.depth.anchors import Anchors, lidar_anchors
from depth_perception.depth.fusion import Fusion
from depth_perception.depth.fusion_weights import SHIPPED, batch_graph, find_weights
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage

CAMERA = Camera(640, 360, 500.0, 500.0, 319.5, 179.5)
V, U = np.indices((360, 640), np.float32)
SLOPE = 0.05 + 4e-4 * V + 5e-5 * U
GREY = RectifiedImage(np.full((360, 640, 3), 90, np.uint8), CAMERA)
BOX = (abs(U - 320) < 70) & (abs(V - 190) < 58)
BOX_INVERSE = np.where(BOX, np.float32(1 / 8), np.float32(1 / 25))
BOX_IMAGE = RectifiedImage(
    np.where(BOX[..., None], (170, 60, 40), (50, 70, 60)).astype("u1"), CAMERA
)


@pytest.fixture(scope="module")
def fusion():
    return Fusion(Config())


def at(inverse, column, row, sigma_m=0.03):
    depth_m = 1 / inverse[row, column]
    return Anchors(column, row, depth_m, np.broadcast_to(np.float32(sigma_m), depth_m.shape))


def rings(inverse, gap, top=100, bottom=300, tilt=0.0):
    row, column = (each.ravel() for each in np.mgrid[top : bottom + 1 : gap, 0:640:2])
    return at(inverse, column, np.rint(row + tilt * (column - 320)).astype(int))


def scattered(inverse, count):
    random = np.random.default_rng(0)
    return at(inverse, random.integers(640, size=count), random.integers(60, 340, size=count))


@pytest.mark.parametrize(
    "anchors",
    [
        *(rings(SLOPE, gap) for gap in (2, 10, 50)),
        rings(SLOPE, 20, tilt=0.1),
        scattered(SLOPE, 4000),
    ],
    ids=["dense", "16 rings", "4 rings", "tilted", "no rings"],
)
def test_a_plane_is_reproduced(fusion, anchors):
    fused = fusion(GREY, anchors, None, np.nan)
    error = np.abs(fused.inverse_depth / SLOPE - 1)[140:260, 40:600]
    assert error.mean() < 3e-4 and error.max() < 5e-3
    assert np.median(fused.relative_error[140:260]) < 0.05


@pytest.mark.parametrize("prior", [None, cv2.GaussianBlur(BOX_INVERSE, (0, 0), 3) * 1.1])
def test_an_edge_is_chosen_and_not_averaged(fusion, prior):
    fused = fusion(BOX_IMAGE, rings(BOX_INVERSE, 20), prior, 0.1)
    depth_m, true_m = 1 / fused.inverse_depth[100:300], 1 / BOX_INVERSE[100:300]
    floating = (depth_m > 9) & (depth_m < 22)
    outline_px = 2 * (140 + 116)
    assert floating.sum() < outline_px / 2
    assert (np.abs(depth_m / true_m - 1) > 0.05).sum() < 3 * outline_px


def test_returns_from_behind_an_object_leave_no_hole_in_it(fusion):
    seen = rings(BOX_INVERSE, 10)
    behind = rings(np.full_like(SLOPE, 1 / 25), 10, top=135, bottom=155)
    points_m = [CAMERA.back_project(each.column, each.row, each.depth_m) for each in (seen, behind)]
    fused = fusion(BOX_IMAGE, lidar_anchors(np.vstack(points_m), CAMERA), None, np.nan)
    assert np.abs(8 * fused.inverse_depth[140:170, 265:375] - 1).max() < 0.05


def test_without_a_prior_it_answers_only_in_and_next_to_the_field(fusion):
    fused = fusion(GREY, rings(SLOPE, 20), None, np.nan)
    known = np.isfinite(fused.inverse_depth)
    assert known[82:318].all()
    assert not known[:70].any() and not known[330:].any()
    assert np.isfinite(fused.relative_error[known]).all()


def test_beyond_the_field_it_passes_smoothly_into_the_prior(fusion):
    fused = fusion(GREY, rings(SLOPE, 10, top=200), 1.1 * SLOPE, 0.3)
    ratio = fused.inverse_depth / SLOPE
    assert ratio[200:300] == pytest.approx(1, abs=0.005)
    assert ratio[:60] == pytest.approx(1.1, abs=0.001)
    assert np.abs(np.diff(ratio, axis=0)).max() < 0.01
    assert fused.relative_error[:60].min() >= 0.299


def test_sparse_noisy_anchors_are_not_copied(fusion):
    exact = scattered(SLOPE, 300)
    noisy_m = exact.depth_m * np.random.default_rng(1).lognormal(0, 0.1, 300).astype("f4")
    fused = fusion(GREY, replace(exact, depth_m=noisy_m, sigma_m=0.1 * noisy_m), SLOPE, 0.1)
    error = np.abs(fused.inverse_depth / SLOPE - 1)
    assert error.mean() < 0.03
    assert (error < 2 * fused.relative_error).mean() > 0.9


@pytest.mark.parametrize("count", [0, 1, 2])
def test_next_to_no_anchors_give_the_prior(fusion, count):
    fused = fusion(GREY, scattered(SLOPE, count), SLOPE, 0.2)
    assert np.median(np.abs(fused.inverse_depth / SLOPE - 1)) < 0.001
    assert np.isfinite(fused.relative_error).all()


@pytest.mark.parametrize("shape", [(2, 2), (17, 3), (33, 700), (501, 97)])
def test_any_size_of_image(fusion, shape):
    image = RectifiedImage(np.zeros((*shape, 3), np.uint8), CAMERA.resized(*shape[::-1]))
    wall = np.full(shape, 0.1, np.float32)
    row, column = np.indices(shape).reshape(2, -1)[:, ::3]
    fused = fusion(image, at(wall, column, row), None, np.nan)
    assert fused.inverse_depth == pytest.approx(wall, rel=1e-3)


def under_blue(horizon, anchors):
    """A network puts the blue at 15 m."""
    rgb = np.where((horizon > V)[..., None], (130, 170, 240), GREY.rgb).astype(np.uint8)
    return (
        RectifiedImage(rgb, CAMERA),
        anchors,
        np.where(horizon > V, np.float32(1 / 15), SLOPE),
        0.1,
    )


def test_blue_that_beams_pass_into_is_sky(fusion):
    anchors = rings(SLOPE, 10, top=20)
    posts = (anchors.row > 150) | (abs(anchors.column - 320) > 300)
    image, *rest = under_blue(150, at(SLOPE, anchors.column[posts], anchors.row[posts]))
    image.rgb[:, abs(U[0] - 320) > 298] = 90
    sky = fusion(image, *rest).sky
    assert sky[:140, 40:600].all()
    assert not sky[150:].any() and not sky[:, :20].any()


def test_blue_that_the_lidar_never_tested_is_unknown(fusion):
    fused = fusion(*under_blue(100, rings(SLOPE, 10, top=150)))
    assert fused.sky is None
    assert np.isnan(fused.inverse_depth[:90]).all()


def test_a_blue_wall_is_not_sky(fusion):
    fused = fusion(*under_blue(200, rings(SLOPE, 10, top=150)))
    assert fused.sky is None
    assert np.isfinite(fused.inverse_depth).all()


def test_a_pale_pole_with_returns_keeps_its_depth(fusion):
    pole = abs(U - 320) < 4
    image = RectifiedImage(np.where(pole[..., None], np.uint8(250), GREY.rgb), CAMERA)
    fused = fusion(image, rings(np.where(pole, np.float32(0.5), SLOPE), 10), None, np.nan)
    assert fused.inverse_depth[100:300, 320] == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("left", range(300, 306))
def test_a_small_thing_that_one_ring_meets_is_kept(fusion, left):
    stone = (abs(U - left - 2) <= 2) & (abs(V - 200) <= 3)
    image = RectifiedImage(np.where(stone[..., None], np.uint8(20), GREY.rgb), CAMERA)
    inverse = np.where(stone, 1.3 * SLOPE, SLOPE)
    fused = fusion(image, rings(inverse, 10), None, np.nan)
    assert fused.inverse_depth[200, left + 2] == pytest.approx(inverse[200, left + 2], rel=0.05)


def test_torch_gives_the_same_depth(fusion):
    pytest.importorskip("torch")
    given = (BOX_IMAGE, rings(BOX_INVERSE, 20), BOX_INVERSE, 0.1)
    in_torch = Fusion(Config().updated({"model.backend": "torch"}))(*given)
    difference = np.abs(fusion(*given).inverse_depth / in_torch.inverse_depth - 1)
    assert np.percentile(difference, 99) < 0.01


def test_tensorrt_builds_it(tmp_path):
    pytest.importorskip("tensorrt_rtx")
    from depth_perception.inference.backends import tensorrt

    tensorrt.build(batch_graph(SHIPPED), "fp16", tmp_path / "engine")
    assert b"sigma" in (tmp_path / "engine").read_bytes()


def test_weights_that_cannot_be_used_are_named(tmp_path):
    assert find_weights(str(SHIPPED)) == find_weights("") == SHIPPED
    later = onnx.load(SHIPPED)
    later.metadata_props[0].value = "99"
    onnx.save(later, tmp_path / "later.onnx")
    (tmp_path / "cut.onnx").write_bytes(SHIPPED.read_bytes()[:5000])
    causes = {"later.onnx": "needs a later release", "cut.onnx": "is damaged", "": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(PerceptionError, match=cause):
            Fusion(Config().updated({"depth.fusion": str(tmp_path / name)}))
