import numpy as np

from depth_perception.config import Config
from depth_perception.inference.card import find_card
from depth_perception.inference.loader import load_network
from depth_perception.simulation.drive import Drive


def test_the_shipped_weights_know_an_unseen_mine(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    drive = Drive("mine", seed=3, width=400, height=250)
    render, model = drive.render(20), Config().updated({"model.name": "compact"}).model
    prior = load_network(model, has_lidar=False)[0](render.rgb, drive.camera.fx)
    for seen, true in ((1 / prior.inverse_depth, render.depth_m), (prior.labels, render.labels)):
        at = ((np.arange(a) + 0.5) * b // a for a, b in zip(seen.shape, true.shape, strict=True))
        true = true[np.ix_(*(places.astype(int) for places in at))]
        if seen is prior.labels:
            assert np.mean(seen == true) > 0.85
        else:
            assert np.abs(seen / true - 1)[true < 80].mean() < 0.1
    assert find_card("compact").source.path.stat().st_size <= 8e6
