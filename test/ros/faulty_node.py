"""`perception_node`, whose real engine raises or hangs while a file says so."""

import os
from pathlib import Path
from threading import Event

from depth_perception.inference.network import Engine
from depth_perception.ros.perception_node import main

infer, switch = Engine.__call__, Path(os.environ["FAULT_FILE"])


def faulty(engine, rgb):
    if (fault := switch.read_text()) == "raise":
        raise RuntimeError("the device was lost")
    if fault == "hang":
        Event().wait()
    return infer(engine, rgb)


if __name__ == "__main__":
    Engine.__call__ = faulty
    main()
