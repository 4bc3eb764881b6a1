import json
import os
import sys


def test_demo_needs_no_torch_and_keeps_to_its_own_domain(graph, mine_bag, tmp_path, monkeypatch):
    heard = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    (tmp_path / "torch.py").write_text("raise ImportError('make demo installs no torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    command = [sys.executable, "-c", "from depth_perception.cli.main import main; main()"]
    out = tmp_path / "demo"
    demo = graph.run([*command, "demo", "--bag", mine_bag, "--out", out])
    assert graph.finish(demo) == 0, demo.log.read_text()
    metrics = json.loads((out / "metrics.json").read_text())
    (result,) = metrics["results"]
    assert (metrics["format"], result["frames"]) == (1, 12)
    assert result["model"] == "none"  # `compact` is never chosen for a user's camera.
    assert result["depth"]["abs_rel"] < 0.06
    assert "<img" in (out / "report.html").read_text()
    assert not heard
