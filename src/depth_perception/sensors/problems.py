"""The count of what had to be left out, and why."""

import logging
from collections import Counter

_log = logging.getLogger(__name__)


class Problems:
    """Unless `quiet`, each kind is logged the first time and then ever more rarely."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.counts: Counter[str] = Counter()
        self.causes: dict[str, str] = {}  # The latest, by kind.
        self.notices: dict[str, str] = {}

    def add(self, kind: str, cause: object) -> None:
        self.causes[kind] = str(cause)
        self.counts[kind] += 1
        count = self.counts[kind]
        if not self._quiet and (count in (1, 100) or count % 1000 == 0):
            _log.warning("%s%s: %s", kind, f" ({count} times)" if count > 1 else "", cause)

    def notice(self, kind: str, cause: str) -> None:
        """For what was put right or done without. It is told once, and not counted."""
        if kind not in self.notices and not self._quiet:
            _log.warning("%s: %s", kind, cause)
        self.notices[kind] = cause

    def summary(self) -> list[str]:
        return [f"{kind} ({n}x): {self.causes[kind]}" for kind, n in list(self.counts.items())]
