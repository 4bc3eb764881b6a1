"""A stage's thread and its mailbox."""

from collections import Counter, deque
from collections.abc import Callable, Hashable
from statistics import median
from threading import Condition, Thread, current_thread
from time import monotonic
from typing import Generic, TypeVar

Item = TypeVar("Item")
_MOST_WAITING = 10_000
_LEAST_STALL_S, _STALL_TURNS = 0.7, 2.5


class Worker(Generic[Item]):
    """Hands `work` all that has arrived since its last turn, in order.

    An item replaces a waiting one of the same `kind`, so a slow stage never builds a backlog.
    `inline` workers have no thread and drop nothing: `put` does the work.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], None],
        on_failure: Callable[[Exception], None],
        *,
        inline: bool,
    ) -> None:
        self._work, self._on_failure = work, on_failure
        self._waiting: deque[tuple[Hashable, Item]] = deque(maxlen=_MOST_WAITING)
        self._changed = Condition()
        self._turns_s: deque[float] = deque(maxlen=15)
        self._began_s: float | None = None
        self.dropped: Counter[Hashable] = Counter()
        self.busy = False
        self.inline = inline
        if not inline:
            self.new_thread()

    def put(self, *items: tuple[Hashable, Item]) -> None:
        """Each comes after its kind; those of kind None are all kept."""
        if self.inline:
            self._work([item for _, item in items])
            return
        with self._changed:
            for kind, item in items:
                kinds = [waiting for waiting, _ in self._waiting] if kind is not None else []
                if kind in kinds:
                    del self._waiting[kinds.index(kind)]
                    self.dropped[kind] += 1
                self._waiting.append((kind, item))
            self.busy = True
            self._changed.notify()

    def stalled_s(self, patience: float = 1.0) -> float:
        """How long this turn has taken, if that is far more than usual; otherwise 0."""
        with self._changed:
            taken_s = 0.0 if self._began_s is None else monotonic() - self._began_s
            usual_s = median(self._turns_s or [0])
        return taken_s * (taken_s > patience * max(_LEAST_STALL_S, _STALL_TURNS * usual_s))

    def new_thread(self) -> None:
        """An earlier one cannot be stopped, but it ends if its turn ever does."""
        with self._changed:
            self._thread, self._began_s = Thread(target=self._run, daemon=True), None
            self._thread.start()

    def is_current(self) -> bool:
        """False on a thread that has been given up."""
        return self.inline or current_thread() is self._thread

    def _run(self) -> None:
        while True:
            with self._changed:
                self.busy = bool(self._waiting)
                self._changed.wait_for(lambda: self._waiting)
                batch = [item for _, item in self._waiting]
                self._waiting.clear()
                self._began_s = began_s = monotonic()
            try:
                self._work(batch)
            except Exception as error:  # It must reach the main thread, not end this one quietly.
                self._on_failure(error)
            with self._changed:
                if not self.is_current():
                    return
                self._turns_s.append(monotonic() - began_s)
                self._began_s = None


MakeWorker = Callable[[Callable[[list[Item]], None]], Worker[Item]]
