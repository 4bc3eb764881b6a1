import subprocess
import sys

import pytest

SCRIPT = """
import ctypes
import time
from signal import SIGINT, SIGTERM, raise_signal
from depth_perception.interrupts import interruptible

class Lossy:
    def __del__(self):
        raise_signal(SIGINT)

def disguised():
    try:
        raise_signal(SIGTERM)
    except KeyboardInterrupt:
        raise RuntimeError from None

def survived():
    try:
        disguised()
    except RuntimeError:
        pass

def printed():  # As a native module does when its import of NumPy fails.
    ctypes.pythonapi.PyRun_SimpleString(b"raise_signal(SIGINT)")

try:
    with interruptible():
        try:
            {cause}
            time.sleep(1000)
        finally:
            raise_signal(SIGINT)
            time.sleep(0.3)
            print("cleaned up")
except KeyboardInterrupt:
    raise_signal(SIGINT)
    print("interrupted")
    raise SystemExit
"""


@pytest.mark.parametrize(
    "cause", ["raise_signal(SIGINT)", "disguised()", "survived()", "Lossy()", "printed()"]
)
def test_a_signal_ends_the_block_quietly_and_more_do_not_cut_the_clean_up_short(cause):
    script = SCRIPT.format(cause=cause)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "cleaned up\ninterrupted\n", "")
