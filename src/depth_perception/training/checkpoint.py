"""What lets a training that was stopped go on, and keeps it from harming another's work."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import torch

from depth_perception import __version__
from depth_perception.errors import PerceptionError
from depth_perception.files import check_output, output_folder
from depth_perception.recordings.offline import OnProgress

_log = logging.getLogger(__name__)
_FILE = "checkpoint.pt"
_EVERY_S = 30

# Gives a named progress bar.
AddBar = Callable[[str], OnProgress]


class Resumable(Protocol):
    step: int

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class Checkpoint:
    def __init__(self, out: Path, command: str, model_file: str, job: Any) -> None:
        """Refuses `out` unless it is new, empty, or holds a checkpoint of the same `job`."""
        if (out.expanduser() / model_file).exists():
            raise PerceptionError(f"{out} already holds a model; give a new or empty folder")
        self.out, self._command = check_output(out, replaces=command), command
        self._job = json.dumps([__version__, job], default=str)
        self.saved: dict[str, Any] | None = None
        if (self.out / _FILE).exists():
            self.saved = torch.load(self.out / _FILE, "cpu", weights_only=True)
        if self.saved and self.saved["job"] != self._job:
            if (release := json.loads(self.saved["job"])[0]) != __version__:
                raise PerceptionError(
                    f"{out} holds a checkpoint of release {release}; finish it with that release, "
                    "or give a new or empty folder"
                )
            raise PerceptionError(
                f"{out} holds a checkpoint of another training, or its input files have changed; "
                "repeat that command on the same files, or give a new or empty folder"
            )

    def descend(
        self, learner: Resumable, advance: Callable[[], None], steps: int, report: OnProgress
    ) -> None:
        """Advance from where the checkpoint stands until `steps` are done, saving on the way."""
        if self.saved:
            learner.restore(self.saved)
            _log.info("going on from step %d", learner.step)
        saved_s = -float("inf")
        while learner.step < steps:
            advance()
            if time.monotonic() - saved_s > _EVERY_S:
                with output_folder(self.out, replaces=self._command) as folder:
                    torch.save(learner.state() | {"job": self._job}, folder / _FILE)
                saved_s = time.monotonic()
            report(learner.step, steps)
