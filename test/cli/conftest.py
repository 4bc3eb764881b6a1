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


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The arguments of the least `train segmenter`."""
    transformers = pytest.importorskip("transformers")
    from training.test_segmenter import folder

    backbone = tmp_path_factory.mktemp("dino")
    tiny = transformers.Dinov2Config(hidden_size=8, num_attention_heads=1, image_size=56)
    transformers.Dinov2Model(tiny).save_pretrained(backbone)
    return [folder(tmp_path_factory.mktemp("site"), 1), "--backbone", backbone]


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
