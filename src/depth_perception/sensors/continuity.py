"""Jumps in somebody else's odometry, as when its filter relocalises or its node restarts."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from depth_perception.geometry.poses import invert, rotation_vector
from depth_perception.geometry.transforms import SECOND_NS, NoTransformError, Transform

_BASELINE_NS = SECOND_NS // 10  # Of the velocity; over less, noise swamps it.
_NOISE_M, _NOISE_RAD, _JITTER_S = 0.5, np.radians(10), 0.05
_MOST_MPS2, _MOST_RAD_S2 = 15.0, 30.0
_SILENCE_S, _VEER = 0.6, 0.3


class JumpError(NoTransformError):
    """The time asked for lies across a jump."""


@dataclass(frozen=True)
class Jump:
    before_ns: int
    after_ns: int
    text: str


class Continuity:
    """Poses arrive ahead of the sweeps that use them, so a jump waits until it is `passed`."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, str], deque[Transform]] = {}
        # Just after a leap: poses that stand for the past, one for each likely velocity
        self._pasts: dict[tuple[str, str], list[Transform]] = {}
        self._ahead: deque[Jump] = deque(maxlen=100)
        self._since_ns: int | None = None

    def add(self, link: Transform) -> None:
        key = link.parent, link.child
        recent = self._recent.setdefault(key, deque())
        if recent and link.stamp_ns <= recent[-1].stamp_ns:
            if link.stamp_ns < recent[0].stamp_ns - SECOND_NS:
                recent.clear()
                self._pasts.pop(key, None)
                for n, jump in enumerate(list(self._ahead)):  # Or it might never be passed.
                    self._ahead[n] = replace(jump, after_ns=min(jump.after_ns, link.stamp_ns))
            return
        has_leapt = key in self._pasts
        pasts = self._pasts.pop(key, [recent[0]] if len(recent) > 1 else [])
        if (texts := [_leap(past, recent[-1], link) for past in pasts]) and all(texts):
            last = recent[-1]
            self._ahead.append(Jump(last.stamp_ns, link.stamp_ns, texts[0]))
            # It may leap straight back. If it seems to leap on and on, its velocity has changed.
            self._pasts[key] = [_carried(pasts[0], last, link), *([last] if has_leapt else [])]
            recent.clear()
        recent.append(link)
        while len(recent) > 2 and recent[1].stamp_ns <= link.stamp_ns - _BASELINE_NS:
            recent.popleft()

    def passed(self, stamp_ns: int) -> Jump | None:
        """The last jump before this time, once."""
        jump = None
        while self._ahead and self._ahead[0].after_ns <= stamp_ns:
            jump = self._ahead.popleft()
            self._since_ns = jump.after_ns
        return jump

    def require(self, stamp_ns: int) -> None:
        early = self._since_ns is not None and stamp_ns < self._since_ns
        if early or (self._ahead and stamp_ns > self._ahead[0].before_ns):
            raise JumpError("the odometry jumped while it was being measured")


def _carried(first: Transform, last: Transform, new: Transform) -> Transform:
    """The pose that is to `new` as `first` is to `last`."""
    pose = new.parent_from_child @ invert(last.parent_from_child) @ first.parent_from_child
    stamp_ns = new.stamp_ns - (last.stamp_ns - first.stamp_ns)
    return replace(new, stamp_ns=stamp_ns, parent_from_child=pose)


def _leap(first: Transform, last: Transform, new: Transform) -> str:
    """Empty if a vehicle could have moved so."""
    past_s = (last.stamp_ns - first.stamp_ns) / SECOND_NS
    next_s = (new.stamp_ns - last.stamp_ns) / SECOND_NS
    a, b, c = (link.parent_from_child for link in (first, last, new))
    velocity_mps, turning_rad_s = (b - a)[:3, 3] / past_s, rotation_vector(invert(a) @ b) / past_s
    off_m = np.linalg.norm((c - b)[:3, 3] - velocity_mps * next_s)
    off_rad = np.linalg.norm(rotation_vector(invert(b) @ c) - turning_rad_s * next_s)
    squared_s2 = next_s * (next_s + past_s) / 2
    jitter_s = _JITTER_S * max(next_s / past_s, 1)
    allowed_m = _NOISE_M + jitter_s * np.linalg.norm(velocity_mps) + _MOST_MPS2 * squared_s2
    if next_s > _SILENCE_S:  # Its node may have restarted. The vehicle has gone on, or braked.
        ahead_m, moved_m = velocity_mps * next_s, (c - b)[:3, 3]
        share = np.clip(moved_m @ ahead_m / (ahead_m @ ahead_m + 1e-9), 0, 1)
        off_m = np.linalg.norm(moved_m - share * ahead_m)
        allowed_m = 2 * _NOISE_M + _VEER * np.linalg.norm(share * ahead_m)
    if off_m > allowed_m or off_rad > _NOISE_RAD + _MOST_RAD_S2 * squared_s2:
        return f"'{new.child}' leapt {off_m:.1f} m and {np.degrees(off_rad):.0f} degrees"
    return ""
