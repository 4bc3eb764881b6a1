"""A network on a thread of its own, which is loaded anew if it fails or hangs."""

from collections.abc import Callable, Sequence
from time import monotonic

from depth_perception.inference.child import one_line
from depth_perception.ros.worker import MakeWorker
from depth_perception.sensors.frames import Frame

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 10.0
_HUNG = 5.0  # Times as long as a stall
_RELOAD_S = 60.0


class NetworkStep:
    """Meanwhile the other stages go on without it. In lock-step, a failure is raised."""

    def __init__(
        self,
        name: str,
        load: Callable[[], None],
        run: Callable[[Frame], Sequence[object]],
        publish: Callable[[object], None],
        make_worker: MakeWorker[Frame],
    ) -> None:
        self._name, self._load, self._run, self._publish = name, load, run, publish
        self._worker = make_worker(self._turn)
        self._loaded = self._has_answered = self._is_warm = self._has_worked = False
        self._failure = ""
        self._retry_at_s, self._retry_s = 0.0, _FIRST_RETRY_S

    @property
    def dropped(self) -> int:
        return self._worker.dropped[Frame]

    def put(self, frame: Frame) -> None:
        if monotonic() >= self._retry_at_s:
            self._worker.put((Frame, frame))

    def retry_now(self) -> None:
        self._retry_at_s = 0.0

    def watch(self) -> str:
        """What is wrong, if anything. To be called several times a second."""
        if not (stalled_s := self._worker.stalled_s()):
            return self._failure
        # Its first engine can take any time to build. Loading it again cannot.
        if not self._is_warm and not (self._has_worked and stalled_s > _RELOAD_S):
            return self._failure or f"{self._name} has been getting ready for {stalled_s:.0f} s"
        if self._worker.stalled_s(_HUNG) or not self._is_warm:
            self._fail(f"{self._name} hung, and is being loaded anew")
            self._worker.new_thread()
        return f"{self._name} has not answered for {stalled_s:.1f} s"

    def _turn(self, frames: list[Frame]) -> None:
        (frame,), self._is_warm = frames, self._has_answered
        try:
            if not self._loaded:
                self._load()
                self._loaded = True
            results = self._run(frame)
        except Exception as error:  # Back ends raise anything.
            if self._worker.inline:
                raise
            if self._worker.is_current():
                self._fail(f"{self._name} failed: {one_line(error)}")
            return
        if not self._worker.is_current():
            return
        if results:
            self._has_worked = True
            self._has_answered, self._failure, self._retry_s = True, "", _FIRST_RETRY_S
        for result in results:
            self._publish(result)

    def _fail(self, cause: str) -> None:
        self._failure, self._loaded, self._has_answered = cause, False, False
        self._retry_at_s = monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
