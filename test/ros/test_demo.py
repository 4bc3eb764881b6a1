import json
import sys

from cli.network_watch import watch_network
from pytest import approx

from depth_perception.config import Config
from depth_perception.evaluation.offline import score_bag

SMALL = {"elevation.size_m": 40.0, "occupancy.size_m": 40.0, "occupancy.height_m": 8.0}


def test_demo_scores_as_offline_with_no_torch_no_network_and_a_domain_of_its_own(
    graph, mine_bag, tmp_path, monkeypatch
):
    heard = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    (tmp_path / "torch.py").write_text("raise ImportError('make demo installs no torch')")
    (tmp_path / "small.yaml").write_text(json.dumps(SMALL))
    out, main = tmp_path / "demo", "from depth_perception.cli.main import main; main()"
    options = ["--bag", mine_bag, "--config", tmp_path / "small.yaml", "--out", out]
    with monkeypatch.context() as patch:
        patch.delenv("CI", raising=False)  # Telemetry keeps quiet there.
        for name, value in watch_network(tmp_path).items():
            patch.setenv(name, value)
        demo = graph.run([sys.executable, "-c", main, "demo", *options])
    assert graph.finish(demo) == 0, demo.log.read_text()
    noted = (tmp_path / "log").read_text().splitlines()
    assert set(noted) == {"watching"} and len(noted) >= 2  # The command and its node
    assert not heard
    assert "<img" in (out / "report.html").read_text()

    metrics = json.loads((out / "metrics.json").read_text())
    (live,) = metrics["results"]
    assert (metrics["format"], live["frames"]) == (1, 12)
    assert live["model"] == "none"  # `compact` is never chosen for a user's camera.
    assert live["depth"]["abs_rel"] < 0.06
    assert {"elevation_latency_s", "occupancy_latency_s"} <= set(live["timing"])
    config = Config().updated(SMALL | {"model.name": "none"})
    offline = score_bag(mine_bag, config, lambda *_: None).summary
    for group in ("depth", "elevation", "occupancy"):
        figures = {k: v for k, v in offline[group].items() if isinstance(v, int | float)}
        assert {name: live[group][name] for name in figures} == approx(figures, rel=1e-4)
    assert live["occupancy"]["by_class"] == approx(offline["occupancy"]["by_class"])
