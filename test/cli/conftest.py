import logging
import sys

import pytest

from depth_perception.cli.main import main
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record


@pytest.fixture(scope="session")
def tiny_bag(tmp_path_factory):
    """The least that every command works on. Tests must not change it."""
    folder = tmp_path_factory.mktemp("tiny_bag")
    record(Drive("mine", seed=3, rings=16, width=96, height=64), 2, folder)
    return folder


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `depth-perception ...` here. Gives None, or the one-line error that it exits with."""
    log = logging.getLogger("depth_perception")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["depth-perception", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or None

    return run
