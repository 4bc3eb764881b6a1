import os
import subprocess
import sys
import time

import pytest

from depth_perception.errors import PerceptionError
from depth_perception.inference.cache import Entry, remembered

ENTRY = Entry("engines", "a/model v1.5", {"weights": "abc"})


def fill(folder):
    (folder / "engine").write_text("whole")


def fail(folder):
    (folder / "engine").write_text("half")
    raise PerceptionError("it broke")


def test_an_entry_is_made_once_and_another_key_is_another_entry(cache_home):
    assert ENTRY.get(fill) == ENTRY.get(fail)
    assert ENTRY.folder.parent == cache_home / "engines"
    assert not Entry(ENTRY.kind, ENTRY.label, {"weights": "abd"}).exists()


@pytest.mark.parametrize("name", ["engine", "manifest.json"])
@pytest.mark.parametrize("content", [None, "", "wholf", "[]"])
def test_damage_is_made_good(name, content, caplog):
    whole = ENTRY.get(fill)
    (ENTRY.folder / name).unlink()
    if content is not None:
        (ENTRY.folder / name).write_text(content)
    assert ENTRY.get(fill) == whole == ENTRY.get(fail)
    assert "is damaged" in caplog.text


def test_a_failure_leaves_nothing():
    with pytest.raises(PerceptionError, match="it broke"):
        ENTRY.get(fail)
    assert not [path for path in ENTRY.folder.parent.iterdir() if path.is_dir()]
    ENTRY.get(fill)
    assert {path.name for path in ENTRY.folder.iterdir()} == {"engine", "manifest.json"}


def test_a_cache_that_cannot_be_written_is_explained(cache_home):
    cache_home.parent.touch()
    with pytest.raises(PerceptionError, match=r"cannot write .*XDG_CACHE_HOME"):
        ENTRY.get(fill)


def test_of_two_processes_one_builds_and_the_other_waits_for_it():
    script = """
import logging, sys
from depth_perception.inference.cache import Entry
logging.basicConfig(level="INFO", stream=sys.stdout, format="%(message)s")
def fill(folder):
    print("building", flush=True)
    (folder / "engine").write_text(input())
print(Entry("engines", "shared", {}).get(fill))
"""

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", script], text=True, **pipes)
        return process, process.stdout.readline()

    first, first_says = start()
    second, second_says = start()
    digests = [process.communicate("whole\n")[0] for process in (first, second)]
    assert first_says == "building\n" and second_says.startswith("waiting for another process")
    assert digests[0] == digests[1] != ""


def test_an_answer_is_kept_until_its_file_is_written_to(tmp_path):
    path = tmp_path / "weights"
    path.write_text("old")
    before = path.stat()
    time.sleep(0.05)
    assert remembered("text", [path], path.read_text) == "old"
    assert remembered("text", [path], lambda: "read again") == "old"
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert remembered("text", [path], path.read_text) == "new"


def test_the_entry_unused_for_longest_makes_room():
    first, second, third = (Entry("engines", name, {}, room_bytes=25_000) for name in "abc")
    for entry in (first, second, first, third):
        entry.get(lambda folder: (folder / "engine").write_bytes(bytes(10_000)))
        time.sleep(0.02)
    assert [entry.exists() for entry in (first, second, third)] == [True, False, True]
