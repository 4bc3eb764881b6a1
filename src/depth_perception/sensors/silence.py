"""Which topics have stopped, each judged by its own usual period."""

from collections import deque
from itertools import pairwise
from statistics import median_high

_LEAST_S = 0.5
_FIRST_S = 2.5  # Until a topic's period is known.
_PERIODS, _JITTER_S = 1.5, 0.1
_STALL_S = 0.4


class Silence:
    """Times are in seconds, on any clock that neither jumps nor stands still."""

    def __init__(self) -> None:
        self._expected_s: dict[str, float] = {}
        self._heard_s: dict[str, deque[float]] = {}
        self._asked_s = float("inf")

    def expect(self, topic: str, now_s: float) -> None:
        self._expected_s[topic] = now_s

    def heard(self, topic: str, now_s: float) -> None:
        self._expected_s[topic] = now_s
        self._heard_s.setdefault(topic, deque(maxlen=6)).append(now_s)

    def overdue(self, now_s: float) -> dict[str, float]:
        """For how long each silent topic has been. Ask several times a second."""
        # If the listener itself was held up, messages may be waiting for it.
        judged_s = self._asked_s if now_s - self._asked_s > _STALL_S else now_s
        self._asked_s = now_s
        return {
            topic: now_s - since_s
            for topic, since_s in self._expected_s.items()
            if judged_s - since_s > self._allowed_s(topic)
        }

    def _allowed_s(self, topic: str) -> float:
        periods_s = [later - earlier for earlier, later in pairwise(self._heard_s.get(topic, ()))]
        if not periods_s:
            return _FIRST_S
        return max(_LEAST_S, _PERIODS * median_high(periods_s) + _JITTER_S)
