"""Every command, and the Python API, from a new process to its end. See docs/benchmarks.md."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Annotated

import typer

from depth_perception.config import Config
from depth_perception.geometry.transforms import SECOND_NS
from depth_perception.messages import standard
from depth_perception.recordings.reader import Bag
from depth_perception.recordings.writer import BagWriter
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.problems import Problems

COMMAND = [sys.executable, "-c", "from depth_perception.cli.main import main; main()"]
API = """
import sys
from pathlib import Path
from depth_perception.config import Config
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.tuning import tune_process
tune_process()
config = Config().updated({"model.name": "none"})
pipeline = Pipeline(config)
pipeline.load_model(has_lidar=True)
with Bag(Path(sys.argv[1]), config) as bag:
    for record in bag.records(pipeline.problems):
        for sample in record.samples:
            list(pipeline.process(sample))
list(pipeline.process(None))
"""
# Width, height, rings and frames. Seed 202 is used for nothing else.
INPUTS = [(640, 480, 16, 1), (640, 480, 4, 30), (1920, 1200, 64, 10), (3840, 2160, 128, 4)]


def timed(*words):
    """Seconds and peak megabytes, as text."""
    start_s = monotonic()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):  # 3: `doctor` has a finding.
        raise RuntimeError(errors)
    return f"{monotonic() - start_s:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


def parked(source, folder, frames):
    """A long bag of a vehicle that stands where the first frame of `source` was taken."""
    first = {}
    with Bag(source, Config()) as bag:
        for record in bag.records(Problems()):
            first.setdefault(record.input.topic, bag.message(record))
    folder.mkdir()
    static, start_ns = first.pop("/tf_static"), stamp_ns(first["/lidar/points"].header)
    with BagWriter(folder) as writer:
        writer.write("/tf_static", static, start_ns)
        for time_ns in range(start_ns, start_ns + frames * SECOND_NS // 10, SECOND_NS // 10):
            for topic, message in sorted(first.items(), reverse=True):
                for part in getattr(message, "transforms", [message]):
                    part.header = standard.header(time_ns, part.header.frame_id)
                writer.write(topic, message, time_ns)
    return folder


def main(long_frames: Annotated[int, typer.Option(help="Of the longest bag.")] = 2000):
    sys.stdout.reconfigure(line_buffering=True)
    with TemporaryDirectory() as folder:
        outs = (Path(folder, str(number)) for number in count())

        def command(*words):
            return timed(*COMMAND, *map(str, words))

        print("| Input | simulate | run | run, compact | evaluate | label | doctor | Python API |")
        for width, height, rings, frames in INPUTS:
            bag, scores = next(outs), next(outs)
            size = ("--width", width, "--height", height, "--rings", rings, "--frames", frames)
            made = command("simulate", "--scene", "mine", "--seed", 202, *size, "--out", bag)
            command("build", "compact", "--bag", bag)
            cells = [
                command("run", bag, "--model", "none", "--out", next(outs)),
                command("run", bag, "--model", "compact", "--out", next(outs)),
                command("evaluate", bag, "--model", "none", "--anchor-every", 2, "--out", scores),
                command("label", bag, "--out", next(outs)),
                command("doctor", bag, "--out", next(outs)),
                timed(sys.executable, "-c", API, str(bag)),
            ]
            print(f"| {width}x{height}, {rings} rings, {frames} | {' | '.join([made, *cells])} |")
            if frames == 1:
                long = parked(bag, next(outs), long_frames)
        print("--help:", command("--help"), "; models:", command("models"))
        print("compare:", command("compare", scores, "--out", next(outs)))
        print("build compact, warm:", command("build", "compact"))
        print("demo:", command("demo", "--out", next(outs)))
        print(f"{long_frames} frames, doctor:", command("doctor", long, "--out", next(outs)))
        for name in ("run", "evaluate"):
            print(f"{name}:", command(name, long, "--model", "none", "--out", next(outs)))


if __name__ == "__main__":
    typer.run(main)
