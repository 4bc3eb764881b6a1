"""Real processes that meet a limit on file size, and fail on it or are killed in mid-write."""

import multiprocessing
import os
import resource
import signal
import sys

from depth_perception.cli.main import main
from depth_perception.errors import PerceptionError
from depth_perception.recordings.snapshot import save_snapshot

LIMIT_BYTES = 2000
# Forked from a server that has done the imports, which would take most of the time.
PROCESSES = multiprocessing.get_context("forkserver")
PRELOADED = (
    *("cli.main", "evaluation.fleet", "evaluation.labelling.write"),
    *("simulation.record", "training.fusion", "training.segmenter"),
)
LIBRARIES = ["torch._dynamo", "transformers.models.dinov2.modeling_dinov2"]
PROCESSES.set_forkserver_preload([*LIBRARIES, *(f"depth_perception.{n}" for n in PRELOADED)])


def short_of_room(job, arguments, killed, errors):
    os.dup2(errors.fileno(), 2)
    # Python would keep a .pyc that was cut short, here or in a child.
    sys.dont_write_bytecode, os.environ["PYTHONDONTWRITEBYTECODE"] = True, "1"
    if killed:
        signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT_BYTES, LIMIT_BYTES))
    job(*arguments)


def ending(job, *arguments, killed=False):
    """The exit status, and all that was printed as errors."""
    ours, theirs = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=short_of_room, args=(job, arguments, killed, theirs))
    process.start()
    theirs.close()
    with ours, os.fdopen(ours.fileno(), closefd=False) as errors:
        text = errors.read()
    process.join()
    return process.exitcode, text


def cli(*arguments):
    sys.argv = ["depth-perception", *map(str, arguments)]
    main()


def build(cache, card):
    os.environ["XDG_CACHE_HOME"] = str(cache)
    cli("build", card, "--size", "64x48", "--set", "model.backend=openvino")


def build_until_killed(cache, card):
    """With the engine written, and nothing that vouches for it."""

    def kill(event, arguments):
        if event == "open" and str(arguments[0]).endswith("manifest.json") and arguments[1] == "w":
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    build(cache, card)


def status_of(job, *arguments):
    process = PROCESSES.Process(target=job, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def save(folder, space):
    try:
        save_snapshot(folder, None, space)
    except PerceptionError as error:
        sys.exit(f"error: {error}")
