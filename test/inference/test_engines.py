"""Building, checking and caching, with real OpenVINO engines."""

import logging

import numpy as np
import pytest
from inference import toys

from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import openvino

RGB = np.full((96, 128, 3), 90, np.uint8)


def test_an_engine_is_built_again_only_for_damage_or_a_change(tmp_path, cache_home, caplog):
    def depth_and_built(card, rgb=RGB, **settings):
        caplog.clear()
        with caplog.at_level(logging.INFO):
            depth_m = 1 / toys.load(card, **settings)(rgb, 100.0).inverse_depth.mean()
        return round(depth_m), "building an engine" in caplog.text

    card = toys.write_card(tmp_path)
    assert depth_and_built(card) == (10, True)
    assert depth_and_built(card, RGB[:50]) == (10, False)
    assert not caplog.records  # Every child process is announced.
    (engine,) = cache_home.glob("engines/*/engine")
    damaged = engine.read_bytes()[:-1]
    engine.unlink()
    engine.write_bytes(damaged)
    assert depth_and_built(card) == (10, True)
    toys.write_card(tmp_path, toys.network(weights=toys.WEIGHTS | {"one": [11]}))
    assert depth_and_built(card) == (20, True)


@pytest.mark.skipif(openvino.precisions() == ["fp32"], reason="needs a CPU with 16-bit arithmetic")
def test_a_network_that_16_bits_would_ruin_gets_fp32(tmp_path, caplog):
    # A small signal on a large offset, which the second layer takes off again.
    body = "raised = Conv(pixels, same, offset) low = Conv(raised, same, back) " + (
        "active = Relu(low) depth = Conv(active, red, one)"
    )
    offsets = {"offset": [6e4] * 3, "back": [-6e4] * 3, "same": np.eye(3).reshape(3, 3, 1, 1)}
    network = toys.load(toys.write_card(tmp_path, toys.network(body, toys.WEIGHTS | offsets)))
    np.testing.assert_allclose(network(RGB, 100.0).inverse_depth, 0.1, rtol=1e-3)
    assert network.backend == "openvino fp32"
    assert "16 is refused" in caplog.text


def test_a_network_that_gives_a_constant_is_refused_and_not_cached(tmp_path, cache_home):
    model = toys.network(weights=toys.WEIGHTS | {"red": np.zeros((1, 3, 1, 1))})
    with pytest.raises(PerceptionError, match="toy in fp32 is refused: it gives a constant"):
        toys.load(toys.write_card(tmp_path, model)).prepare(96, 128)
    assert not list(cache_home.glob("engines/*/*"))


def test_fp32_can_be_demanded_and_relative_depth_is_inverted(tmp_path):
    network = toys.load(toys.write_card(tmp_path, output="relative_depth"), precision="fp32")
    prior = network(RGB, 100.0)
    assert (network.backend, prior.kind, prior.sky) == ("openvino fp32", "relative", None)
    np.testing.assert_allclose(prior.inverse_depth, 0.1, rtol=1e-5)
