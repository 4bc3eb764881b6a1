"""Which returns the pipeline is given, and which are kept back to score it."""

import numpy as np

from depth_perception.arrays import Floats, Mask
from depth_perception.config import EvaluationConfig
from depth_perception.sensors.clouds import Sweep

_BIN_DEG = 0.05
_BANDS = 64
_LEAST_POINTS = 1000


class RingSplit:
    """A return is given or withheld by its ring alone, so that none can be both."""

    def __init__(self, config: EvaluationConfig) -> None:
        self._config = config
        self._edges_deg: Floats | None = None

    def given(self, sweep: Sweep) -> Mask:
        every, ring = self._config.anchor_every, sweep.ring
        if self._config.no_lidar:
            return np.zeros(len(sweep.points_m), bool)
        if ring is None or not ring.any():  # Some drivers fill the field with zeros.
            x, y, z = sweep.as_sent_m.T
            elevation_deg = np.degrees(np.arctan2(z, np.hypot(x, y)))
            if self._edges_deg is None:
                enough = len(elevation_deg) >= _LEAST_POINTS
                self._edges_deg = _band_edges(
                    elevation_deg if enough else np.linspace(-30, 30, 1201)
                )
            ring = np.digitize(elevation_deg, self._edges_deg)
        return np.asarray(ring % every == every // 2)


def _band_edges(elevation_deg: Floats) -> Floats:
    """Between the beams where the sweep shows any; else even bands, as for a Livox."""
    from scipy.signal import find_peaks  # It takes half a second, and most clouds have rings.

    low, high = np.percentile(elevation_deg, (0.1, 99.9))
    counts, edges = np.histogram(elevation_deg, np.arange(low - 0.5, high + 0.5, _BIN_DEG))
    peaks, shape = find_peaks(counts, prominence=counts.max() / 20, distance=3)
    distinct = shape["prominences"] > 0.7 * counts[peaks]
    if distinct.sum() >= 4 and distinct.mean() > 0.8:
        beams_deg = edges[peaks[distinct]] + _BIN_DEG / 2
        return np.asarray((beams_deg[1:] + beams_deg[:-1]) / 2)
    return np.linspace(low, high, _BANDS + 1)[1:-1]
