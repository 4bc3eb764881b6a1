"""The pre- and post-processing that is put around a user's ONNX file."""

import numpy as np
import onnx
import pytest
from inference import toys

from depth_perception.errors import PerceptionError
from depth_perception.inference.card import Size
from depth_perception.inference.framing import Framing, resized
from depth_perception.inference.graph import external_files


@pytest.mark.parametrize("image", [(1200, 1920), (375, 1242), (1024, 1024), (1920, 1080)])
def test_the_input_follows_the_cameras_aspect_at_a_constant_cost(image):
    rows, columns = Framing.of(
        Size(rule="aspect", width=518, height=518, multiple=14), *image
    ).network
    assert rows % 14 == columns % 14 == 0
    assert columns / rows == pytest.approx(image[1] / image[0], rel=0.04)
    assert rows * columns == pytest.approx(518**2, rel=0.04)


@pytest.mark.parametrize("opset", [11, 17, 20])
@pytest.mark.parametrize("rule", ["stretch", "aspect", "letterbox"])
@pytest.mark.parametrize("shape", [(100, 333), (210, 90), (20, 30)])
def test_the_output_covers_exactly_the_image(tmp_path, opset, rule, shape):
    size = {"rule": rule, "width": 64, "height": 48}
    card = toys.write_card(tmp_path, toys.network(opset=opset), size=size)
    rgb = toys.scene(*shape)
    depth_m = 1 / toys.run_in_fp32(toys.graph_of(card, shape), rgb)
    assert depth_m.shape == Framing.of(Size(**size), *shape).content
    # OpenCV's resize, which the CPU path uses, differs only by its rounding to bytes.
    np.testing.assert_allclose(depth_m, 1 + resized(rgb, depth_m.shape)[..., 0] / 10, atol=0.13)


def test_fine_stripes_are_averaged_and_not_aliased(tmp_path):
    rgb = np.zeros((144, 192, 3), np.uint8)
    rgb[:, ::3] = 240
    depth_m = 1 / toys.run_in_fp32(toys.graph_of(toys.write_card(tmp_path), (144, 192)), rgb)
    np.testing.assert_allclose(depth_m, 9, rtol=1e-4)


def test_a_half_size_output_without_a_channel_loses_its_margins(tmp_path):
    body = """
        full = Conv(pixels, red, one)
        half = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(full)
        depth = ReduceMax<axes = [1], keepdims = 0>(half)
    """
    size = {"rule": "letterbox", "width": 64, "height": 48}
    card = toys.write_card(tmp_path, toys.network(body), size=size)
    depth_m = 1 / toys.run_in_fp32(toys.graph_of(card, (32, 128)), np.zeros((32, 128, 3), np.uint8))
    assert depth_m.shape == (16, 64)
    np.testing.assert_allclose(depth_m[1:-1], 1, atol=1e-4)


def test_normalisation_is_the_cards(tmp_path):
    normalisation = {"mean": [0.2, 0, 0], "std": [0.01, 1, 1]}
    graph = toys.graph_of(toys.write_card(tmp_path, normalisation=normalisation), (48, 64))
    depth_m = 1 / toys.run_in_fp32(graph, np.full((48, 64, 3), 102, np.uint8))
    np.testing.assert_allclose(depth_m, 1 + (0.4 - 0.2) / 0.01 / 10, rtol=1e-5)


@pytest.mark.parametrize(
    ("network", "fields", "cause"),
    [
        ({"inputs": "float[1, 3, 32, 32] pixels"}, {}, r"takes \[1, 3, 32, 32\].*\[1, 3, 48, 64\]"),
        ({"inputs": "float[1, h, w, 3] pixels"}, {}, "batch, colour, height, width"),
        ({"inputs": "float[1, 3, h, w] pixels, float[1] focal"}, {}, "one image and no more"),
        ({"inputs": "uint8[1, 3, h, w] pixels"}, {"normalisation": {}}, "takes uint8, so its card"),
        ({"body": "depth = Transpose<perm = [0, 2, 3, 1]>(pixels)"}, {}, r"\[1, 48, 64, 3\]; exp"),
        ({"body": "depth = Flatten(pixels)\nblueness = Conv(pixels, blue)"}, {}, "to blueness"),
        ({"opset": 9}, {}, "opset 9"),
        ({}, {"output_name": "dpeth"}, "no output 'dpeth', only depth, blueness"),
    ],
)
def test_a_file_that_does_not_fit_its_card_is_explained(tmp_path, network, fields, cause):
    card = toys.write_card(tmp_path, toys.network(**network), **fields)
    with pytest.raises(PerceptionError, match=cause):
        toys.graph_of(card, (48, 64))


def test_a_file_that_is_not_onnx_is_explained(tmp_path):
    card = toys.write_card(tmp_path)
    (tmp_path / "toy.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(PerceptionError, match=r"cannot read .*toy\.onnx as ONNX"):
        toys.graph_of(card, (48, 64))


def test_weights_beside_the_file_are_found_or_missed_by_name(tmp_path):
    path = tmp_path / "toy.onnx"
    onnx.save(toys.network(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert external_files(path) == [tmp_path / "w.bin"]
    (tmp_path / "w.bin").unlink()
    with pytest.raises(PerceptionError, match=r"weights in w\.bin"):
        external_files(path)
