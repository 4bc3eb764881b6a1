import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from depth_perception.errors import PerceptionError
from depth_perception.inference.child import in_child


def test_the_result_and_the_log_come_back(caplog):
    with caplog.at_level(logging.INFO):
        assert in_child("asking", os.getppid) == os.getpid()
        in_child("logging", logging.getLogger("depth_perception.far").info, "%d%%", 50)
    assert caplog.messages == ["asking", "logging", "50%"]


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ((int, "x"), "building failed: ValueError: invalid literal"),
        ((sys.exit, "last words"), "building ended with status 1: last words"),
        ((signal.raise_signal, signal.SIGKILL), "lack of memory"),
    ],
)
def test_every_way_to_fail_is_one_line(job, cause):
    with pytest.raises(PerceptionError, match=cause):
        in_child("building", *job)


def test_a_limit_ends_it():
    with pytest.raises(PerceptionError, match=r"no answer within 0\.1 s"):
        in_child("waiting", time.sleep, 1000, limit_s=0.1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("daemon", [True, False])
def test_a_child_that_holds_the_gil_ends_with_a_parent_that_waits_in_a_thread(ending, daemon):
    job = "import logging, os; logging.getLogger('depth_perception').warning(os.getpid()); 9**9**11"
    script = f"""
import logging, signal, sys, threading, time
from depth_perception.inference.child import in_child
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.basicConfig(stream=sys.stdout, format="%(message)s")
threading.Thread(target=in_child, args=("building", exec, {job!r}), daemon={daemon}).start()
time.sleep(1000)
"""
    parent = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE)
    try:
        child = Path(f"/proc/{int(parent.stdout.readline())}/exe")  # A zombie has none.
        assert child.exists()
        parent.send_signal(ending)
        parent.wait(60)
        deadline_s = time.monotonic() + 60
        while child.exists():
            assert time.monotonic() < deadline_s
            time.sleep(0.01)
    finally:
        parent.kill()
        parent.communicate()
