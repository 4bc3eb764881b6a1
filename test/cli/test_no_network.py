"""The commands; test/ros/test_demo.py watches the demo and the nodes."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from cli.network_watch import watch_network
from inference import toys
from rosbags.highlevel import AnyReader

COMMANDS = """
import shlex, sys
from depth_perception.cli.main import app
for line in sys.argv[1:]:
    app(shlex.split(line), standalone_mode=False)
"""


def watched(folder, *arguments):
    """What the hook noted. It is a new user's first run, as telemetry keeps quiet in CI."""
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    environment |= {"HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    environment |= watch_network(folder)
    done = subprocess.run([sys.executable, "-c", *arguments], cwd=folder, env=environment)
    return done.returncode, (folder / "log").read_text().splitlines()


@pytest.fixture(scope="module")
def session(tiny_bag, tmp_path_factory):
    folder = tmp_path_factory.mktemp("session")
    (folder / "bag").symlink_to(tiny_bag)
    toys.write_card(folder)
    toys.write_segmenter(folder / "colours")
    lines = [
        "simulate --frames 1 --width 32 --height 32 --rings 4 --out simulated",
        "models",
        "doctor bag",
        "run bag --model toy.yaml --segmenter colours/toy.yaml --out run",
        "evaluate bag --model toy.yaml --segmenter colours/toy.yaml --truth exact --out evaluated",
        "compare evaluated",
        "label bag --out labels",
    ]
    return folder, *watched(folder, COMMANDS, *lines)


def test_the_hook_notices_and_stops_a_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.socket().connect({server.getsockname()})"
        status, noted = watched(tmp_path, script)
    assert status == 1 and noted[-1].startswith("socket.connect")


def test_no_command_and_no_engine_build_touches_the_network(session):
    folder, status, noted = session
    assert status == 0 and set(noted) == {"watching"}
    engines = list(folder.glob("cache/*/engines/*/engine"))
    assert len(noted) > len(engines) >= 2  # Each was built by a child that was watched.


def test_the_segmenter_that_is_given_is_run_and_scored(session):
    with AnyReader([session[0] / "run"]) as reader:
        assert reader.topics["/depth_perception/semantics/labels"].msgcount == 1
    (result,) = json.loads((session[0] / "evaluated" / "metrics.json").read_text())["results"]
    assert result["labels"]["by_class"]["sky"] > 0.5


def test_no_training_touches_the_network(mine_bag, site, tmp_path):
    (tmp_path / "bag").symlink_to(mine_bag)
    status, noted = watched(
        tmp_path,
        COMMANDS,
        f"train segmenter {shlex.join(map(str, site))} --steps 1 --out segmenter",
        "train depth bag --teacher none --start none --steps 1 --frames 8 --out depth",
    )
    assert status == 0 and set(noted) == {"watching"}
    assert len(list(tmp_path.glob("*/card.yaml"))) == 2


def test_the_report_loads_nothing_from_elsewhere(session):
    page = (session[0] / "evaluated" / "report.html").read_text()
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    loading = ("src", "srcset", "href", "xlink:href", "data", "poster", "action")
    sources = [given[name] for _, given in tags for name in loading if name in given]
    sources += re.findall(r"url\(\s*['\"]?([^)]*)", page)
    assert sources and all(source.startswith(("data:", "#")) for source in sources)
    assert not re.search(r"@import|fetch\(|XMLHttpRequest|WebSocket|sendBeacon|import\(", page)
