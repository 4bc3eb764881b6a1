"""Ctrl-C and SIGTERM, which must end a process promptly and quietly wherever they find it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_AGAIN_S = 0.2


@contextmanager
def interruptible() -> Iterator[None]:
    """After either signal, the block ends in KeyboardInterrupt, and later ones are ignored.

    One KeyboardInterrupt is not enough. rclpy and Numba turn it into other errors, and a
    destructor or a callback from native code loses it, so it is raised until the block ends.
    """
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            # Whatever loses it reports it first, through one of these.
            sys.excepthook, sys.unraisablehook = lambda *_: None, lambda _: None
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, _AGAIN_S, _AGAIN_S)
        elif sys.exc_info()[0]:  # Clean-up is under way. A terminal and `ros2 launch` both signal.
            return
        raise KeyboardInterrupt

    before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if interrupted:
            for number in (signal.SIGALRM, *before):
                signal.signal(number, signal.SIG_IGN)
            raise KeyboardInterrupt
        for number, handler in before.items():
            signal.signal(number, handler)
