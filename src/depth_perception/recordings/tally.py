"""What the depth of a whole recording rested on, and what its self-check found."""

from collections import Counter
from pathlib import Path

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthStatus


def cautions(config: Config, recording: Path) -> list[str]:
    folder = recording if recording.is_dir() else recording.parent
    simulated = (folder / "truth" / "truth.json").exists()
    if simulated or "compact" not in (config.model.name, config.semantics.model):
        return []
    return ["compact has seen only the simulator; `train depth` fits it to a real camera"]


class Tally:
    def __init__(self) -> None:
        self._latest: DepthStatus | None = None
        self._scales, self._poses, self._faults = (Counter[str]() for _ in range(3))

    def add(self, status: DepthStatus) -> None:
        self._latest = status
        self._scales[status.scale_source] += 1
        self._poses[status.motion_source] += 1
        if status.fault:
            self._faults[status.fault] += 1

    def sources(self) -> list[str]:
        """One line, unless there was no depth."""
        if not self._latest:
            return []
        scales, poses = (
            ", ".join(f"{name} ({count})" for name, count in counts.most_common())
            for counts in (self._scales, self._poses)
        )
        frames, model = self._scales.total(), self._latest.model
        return [f"{frames} frames with model {model}; scale from {scales}; pose from {poses}"]

    def faults(self) -> list[str]:
        """One line, unless there was none. Their texts vary, so the commonest stands for all."""
        share = f"{self._faults.total()} of {self._scales.total()} frames"
        return [f"self-check fault in {share}: {text}" for text, _ in self._faults.most_common(1)]
