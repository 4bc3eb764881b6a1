import signal
import subprocess
import sys
from itertools import count

import pytest

from depth_perception.errors import PerceptionError
from depth_perception.files import check_output, output_folder

# Writes a folder, and is killed just before the nth change that it makes to any name.
KILLED = """
import itertools, os, pathlib, sys
from depth_perception.files import output_folder
changes = itertools.count()
def kill(event, _):
    if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
with output_folder(pathlib.Path(sys.argv[1]), replaces="demo") as folder:
    (folder / "frames").mkdir()
    for name in ("report", "model", "frames/1"):
        (folder / name).write_text("new")
    sys.addaudithook(kill)
"""
NEW = dict.fromkeys(("report", "model", "frames/1"), "new")
OLD = dict.fromkeys(("report", "checkpoint", "frames/0"), "older")


def shown(folder):
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_text() for name in names if ".depth" not in name}


def write(out, text, replaces=None):
    with output_folder(out, replaces=replaces) as folder:
        (folder / "report").write_text(text)


def test_a_command_replaces_its_own_output_only(tmp_path):
    write(tmp_path, "first", "demo")
    write(tmp_path, "second", "demo")
    for other in (None, "evaluate"):
        with pytest.raises(PerceptionError, match="already holds report"):
            write(tmp_path, "third", other)
    assert (tmp_path / "report").read_text() == "second"


@pytest.mark.parametrize("name", ["report", "notes"])
def test_what_a_user_has_changed_or_added_is_not_touched(tmp_path, name):
    write(tmp_path, "first", "demo")
    (tmp_path / name).write_text("my words")
    with pytest.raises(PerceptionError, match=f"already holds {name}"):
        write(tmp_path, "second", "demo")
    assert (tmp_path / name).read_text() == "my words"


@pytest.mark.parametrize("out", ["earlier", "new/deep"])
def test_a_failure_leaves_everything_as_it_was(tmp_path, out):
    write(tmp_path / "earlier", "first", "demo")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / out, replaces="demo") as folder:
        (folder / "report").write_text("half")
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "earlier" / "report").read_text() == "first"


@pytest.mark.parametrize("before", [{}, OLD], ids=["new", "replaced"])
def test_a_kill_at_any_step_leaves_the_old_output_or_the_new(tmp_path, before):
    outcomes = []
    for step in count():
        out = tmp_path / str(step) / "out"
        out.parent.mkdir()
        if before:
            with output_folder(out, replaces="demo") as folder:
                (folder / "frames").mkdir()
                for name, text in before.items():
                    (folder / name).write_text(text)
        status = subprocess.run([sys.executable, "-c", KILLED, out, str(step)]).returncode
        left = shown(out)
        assert left.items() <= before.items() | NEW.items()
        assert ("report" in left and {"checkpoint", "model"} & set(left)) or not (before or left)
        outcomes.append(shown(check_output(out, replaces="demo")))
        write(out, "next", "demo")
        assert shown(out) == {"report": "next"}
        assert not list(out.glob(".*/content"))
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert outcomes == [before] + [NEW] * step


def test_a_folder_that_another_run_is_still_writing_is_not_taken_for_litter(tmp_path):
    with output_folder(tmp_path / "slow") as folder:
        (folder / "report").write_text("slow")
        write(tmp_path / "quick", "quick")
    assert shown(tmp_path) == {"slow/report": "slow", "quick/report": "quick"}


def test_a_file_added_to_a_subfolder_or_during_the_run_is_not_touched(tmp_path):
    with output_folder(tmp_path / "a", replaces="demo") as folder:
        (folder / "frames").mkdir()
    (tmp_path / "a" / "frames" / "notes").write_text("mine")
    with pytest.raises(PerceptionError, match="already holds frames"):
        write(tmp_path / "a", "second", "demo")
    with pytest.raises(PerceptionError, match="holds report"), output_folder(tmp_path / "b") as new:
        (new / "report").write_text("ours")
        write(tmp_path / "b", "mine")
    assert shown(tmp_path) == {"a/frames/notes": "mine", "b/report": "mine"}
