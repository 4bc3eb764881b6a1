import signal
from importlib.util import find_spec

import numpy as np
import pytest
from cli.cramped import build, build_until_killed, cli, ending, save, status_of
from inference import toys

from depth_perception.mapping.grids import VoxelGrid

NEEDS_TORCH = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")


def assert_full_disk_is_named(status, text):
    assert status == 1 and "Traceback" not in text and "Exception" not in text, text
    assert text.splitlines()[-1].startswith("error: cannot write to "), text
    assert "File too large; the disk is full" in text.splitlines()[-1]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "simulate --frames 2 --width 64 --height 48 --rings 8",
        "run BAG --model none",
        "label BAG",
        pytest.param("train fusion --steps 2 --scenes 1", marks=NEEDS_TORCH),
        pytest.param("train segmenter SITE --steps 1", marks=NEEDS_TORCH),
    ],
    ids=lambda line: "-".join(line.split()[: 1 + line.startswith("train")]),
)
def test_a_command_leaves_no_output_and_the_next_removes_the_litter(
    command, tiny_bag, request, tmp_path, line
):
    given = {"BAG": [tiny_bag], "SITE": request.getfixturevalue("site") if "SITE" in line else []}
    arguments = [each for word in line.split() for each in given.get(word, [word])]
    assert command(*arguments, "--out", tmp_path / "earlier") is None  # It fills the caches, too.
    before = files_in(tmp_path)
    arguments += ["--out", tmp_path / "out"]
    assert ending(cli, *arguments, killed=True)[0] == -signal.SIGKILL
    assert not (tmp_path / "out").exists() and len(files_in(tmp_path)) > len(before)
    assert_full_disk_is_named(*ending(cli, *arguments))
    assert files_in(tmp_path) == before and len(list(tmp_path.iterdir())) == 1


def test_evaluate_keeps_its_earlier_report_and_goes_on_from_it(command, tiny_bag, tmp_path):
    arguments = ["evaluate", tiny_bag, "--model", "none", "--out", tmp_path]
    assert command(*arguments) is None
    before = files_in(tmp_path)
    assert ending(cli, *arguments, killed=True)[0] == -signal.SIGKILL
    assert before.items() < files_in(tmp_path).items()
    assert_full_disk_is_named(*ending(cli, *arguments))
    assert files_in(tmp_path) == before
    assert command(*arguments) is None


def test_an_engine_that_does_not_fit_is_not_kept(tmp_path):
    assert_full_disk_is_named(*ending(build, tmp_path / "cache", toys.write_card(tmp_path)))
    engines = tmp_path / "cache" / "depth_perception" / "engines"
    assert not any(files_in(engines).values())  # Locks are empty.


def test_an_engine_whose_build_was_killed_is_built_again(tmp_path):
    arguments = tmp_path / "cache", toys.write_card(tmp_path)
    engines = tmp_path / "cache" / "depth_perception" / "engines"
    assert status_of(build_until_killed, *arguments) == -signal.SIGKILL
    assert list(engines.glob(".*/*/engine")) and not list(engines.glob("[!.]*/*"))
    assert status_of(build, *arguments) == 0
    assert len(list(engines.rglob("engine"))) == len(list(engines.glob("[!.]*/engine"))) == 1


def test_a_map_is_saved_whole_or_not_at_all(tmp_path):
    space = VoxelGrid(7, "odom", np.zeros(3), 0.2, np.zeros((20, 20, 20), np.uint8), ("rock",))
    assert ending(save, tmp_path, space, killed=True)[0] == -signal.SIGKILL
    assert not list(tmp_path.glob("[!.]*"))
    assert_full_disk_is_named(*ending(save, tmp_path, space))
    assert not list(tmp_path.iterdir())
