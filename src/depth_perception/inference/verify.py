"""The comparison with FP32 that every new engine has to pass."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from depth_perception.arrays import Bytes
from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import INVERSE_DEPTH, LABELS, SKY, Lane, Outputs
from depth_perception.inference.framing import Shape, resized

_log = logging.getLogger(__name__)
MAX_DEVIATION = 0.01
MAX_RELABELLED = 0.02
# A frame of the simulator's mine. A camera's first frame will not do: it can be black.
CHECK_IMAGE = Path(__file__).with_name("check.jpg")


class RejectedError(PerceptionError):
    """An engine is not fit for use; one of higher precision may be."""


@dataclass(frozen=True)
class Verdict:
    precision: str
    deviation: float


def read_image(path: Path, shape: Shape) -> Bytes:
    bgr = cv2.imread(str(path), cv2.IMREAD_COLOR)
    if bgr is None:
        raise PerceptionError(f"cannot read {path} as an image")
    return resized(np.asarray(bgr[..., ::-1], np.uint8), shape)


def deviation(outputs: Outputs, reference: Outputs) -> float:
    """That of depth, or without depth the share of labels that differ; if both are small enough."""
    relabelled = float(np.mean(outputs[LABELS] != reference[LABELS])) if LABELS in reference else 0
    if relabelled > MAX_RELABELLED:
        raise RejectedError(
            f"{relabelled:.1%} of its labels differ from FP32; the limit is {MAX_RELABELLED:.0%}"
        )
    return _depth_deviation(outputs, reference) if INVERSE_DEPTH in reference else relabelled


def _depth_deviation(outputs: Outputs, reference: Outputs) -> float:
    """The median relative difference outside the sky."""
    values, expected = outputs[INVERSE_DEPTH], reference[INVERSE_DEPTH]
    if not np.isfinite(values).all():
        raise RejectedError("it gives NaN or infinity")
    if np.ptp(values) <= 1e-4 * np.abs(values).max():
        raise RejectedError("it gives a constant")
    # Zeros agree at any precision, and enough of them would hide the rest from a median.
    compared = (expected != 0) & ~reference.get(SKY, np.False_)
    if not compared.any():
        raise RejectedError("it takes the whole image for sky")
    median = float(np.median(np.abs(values[compared] / expected[compared] - 1)))
    if not median <= MAX_DEVIATION:
        raise RejectedError(f"it is {median:.1%} from FP32, and the limit is {MAX_DEVIATION:.0%}")
    return median


def first_sound(
    name: str,
    precisions: Sequence[str],
    make: Callable[[str], list[Lane]],
    rgb: Bytes,
    expected: Outputs,
) -> tuple[list[Lane], Verdict]:
    """Make an engine at each precision in turn until all its lanes give the expected outputs."""
    for precision in precisions:
        _log.info("building %s in %s", name, precision)
        try:
            lanes = make(precision)
            worst = max(deviation(lane(rgb), expected) for lane in lanes)
        except RejectedError as error:
            reason = f"{name} in {precision} is refused: {error}"
            _log.warning("%s", reason)
            lanes = []  # Frees its memory for the next build.
        else:
            _log.info("%s in %s is %.2f%% from FP32", name, precision, 100 * worst)
            return lanes, Verdict(precision, worst)
    raise PerceptionError(reason)
