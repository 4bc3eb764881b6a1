"""`auto`, named models and downloads, against a hub on this machine."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from inference import toys

from depth_perception.config import ModelConfig
from depth_perception.errors import PerceptionError
from depth_perception.inference import export, hub
from depth_perception.inference.card import Source
from depth_perception.inference.loader import check_model, load_network


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["user-agent"]))
        name = self.path.partition("?")[0].rpartition("/")[2]
        file = self.server.folder / ("converted" if "refs%2Fpr%2F7" in self.path else "") / name
        content = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if content else 404 if self.server.folder.exists() else 403)
        if not content and self.server.folder.exists():
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    def point_at(port):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "9999999999")  # As people write "never".
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_DISABLE_TELEMETRY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub/hub"))
        monkeypatch.setattr(hub, "QUICK_S", 60)  # For a busy machine.
        # So that the hub is asked whether or not torch is installed.
        monkeypatch.setattr(export, "find_spec", bool)

    return point_at


@pytest.fixture
def server(tmp_path, point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests = tmp_path / "served", []
        point_at(server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def in_new_process(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


def test_auto_is_downloaded_exported_and_then_needs_neither_hub_nor_torch(
    server, stand_in, monkeypatch
):
    model = stand_in("depth-anything-v2-small")[0]
    model.save_pretrained(server.folder)
    config = ModelConfig(backend="openvino")
    network, notice = load_network(config, has_lidar=True)
    assert (network.name, notice) == ("depth-anything-v2-small", "")
    prior = network(toys.scene(400, 640), 500.0)
    assert prior.inverse_depth.shape == (406, 658) and prior.inverse_depth.std() > 0
    assert {path.rpartition("/")[2] for path, _ in server.requests} == {
        "config.json",
        "model.safetensors",
    }
    assert not [agent for _, agent in server.requests if "torch" in agent or "agent" in agent]

    server.requests.clear()
    monkeypatch.setattr(export, "find_spec", lambda _: None)
    load_network(config, has_lidar=False)[0].prepare(600, 300)
    assert not server.requests


def test_an_onnx_file_is_downloaded(server, tmp_path):
    toys.write_card(server.folder)
    card = toys.write_card(tmp_path, source={"hub": "some/one", "file": "onnx/toy.onnx"})
    assert toys.load(card)(toys.scene(48, 64), 50.0).inverse_depth.shape == (48, 64)


@pytest.mark.parametrize("author", ["SFconvertbot", "a stranger"])
def test_a_repository_of_pickles_is_used_only_through_the_hubs_own_conversion(server, author):
    (server.folder / "converted").mkdir(parents=True)
    for name in ("pytorch_model.bin", "converted/config.json", "converted/model.safetensors"):
        (server.folder / name).write_text(name)
    offer = {
        "title": "Adding `safetensors` variant of this model",
        "num": 7,
        "author": {"name": author},
        "createdAt": "2024-01-01T00:00:00.000Z",
        "status": "open",
        "repo": {"name": "some/one", "type": "model"},
        "isPullRequest": True,
    }
    page = {"count": 1, "start": 0, "discussions": [offer]}
    (server.folder / "discussions").write_text(json.dumps(page))
    if author == "SFconvertbot":
        folder = hub.fetch(Source(hub="some/one"))
        assert (folder / "model.safetensors").read_text() == "converted/model.safetensors"
    else:
        with pytest.raises(PerceptionError, match=r"it has no model\.safetensors"):
            hub.fetch(Source(hub="some/one"))
    assert not [path for path, _ in server.requests if path.endswith(".bin")]


def test_auto_without_weights_goes_on_only_with_a_lidar(server):
    network, notice = load_network(ModelConfig(), has_lidar=True)
    assert network is None and "cannot be downloaded (HTTP 403" in notice
    with pytest.raises(PerceptionError, match=r"without a LiDAR.*build \S+ --export DIR.* to none"):
        load_network(ModelConfig(), has_lidar=False)


def test_auto_gives_up_on_a_hub_that_never_answers(point_at, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(silent.getsockname()[1])
        monkeypatch.setattr(hub, "QUICK_S", 2)
        network, notice = load_network(ModelConfig(), has_lidar=True)
    assert network is None and "no answer within 2 s" in notice


def test_a_named_model_is_never_replaced(server):
    with pytest.raises(PerceptionError, match="Depth-Anything-V2-Small-hf is not cached"):
        toys.load("depth-anything-v2-small").prepare(48, 64)


def test_without_torch_auto_falls_back_and_a_named_model_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda _: None)
    check_model(ModelConfig())
    check_model(ModelConfig(name="metric3d-small"))
    assert "needs torch" in load_network(ModelConfig(), has_lidar=True)[1]
    with pytest.raises(PerceptionError, match=r"zoedepth needs torch.*\[models\]"):
        check_model(ModelConfig(name="zoedepth"))


def test_none_imports_no_runtime():
    script = """
import sys
from depth_perception.inference.loader import ModelConfig, check_model, load_network
check_model(ModelConfig(name="none"))
print(load_network(ModelConfig(name="none"), has_lidar=False))
print({"torch", "openvino", "onnx", "huggingface_hub"} & set(sys.modules))
"""
    assert in_new_process(script) == "(None, '')\nset()"


def test_running_onnx_loads_no_torch_and_no_telemetry_and_leaves_home_alone(tmp_path):
    script = f"""
import sys
from depth_perception.inference.loader import ModelConfig, load_network
config = ModelConfig(name={toys.write_card(tmp_path)!r}, backend="openvino")
load_network(config, has_lidar=False)[0].prepare(48, 64)
print(sorted({{"torch", "openvino", "openvino_telemetry"}} & set(sys.modules)))
"""
    (tmp_path / "home").mkdir()
    assert in_new_process(script, HOME=str(tmp_path / "home")) == "['openvino']"
    assert not list((tmp_path / "home").iterdir())
