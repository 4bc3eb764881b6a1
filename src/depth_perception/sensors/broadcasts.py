"""Our own poses come back on /tf, and must not pass for somebody's odometry."""

from collections import deque

import numpy as np

from depth_perception.config import Config
from depth_perception.geometry.transforms import Transform
from depth_perception.sensors.topics import offset_ns


class Broadcasts:
    def __init__(self, config: Config) -> None:
        self._offset_ns = offset_ns("tf", config)  # It is added to all that comes on /tf.
        self._sent: deque[Transform] = deque(maxlen=100)

    def add(self, link: Transform) -> None:
        self._sent.append(link)

    def __contains__(self, link: Transform) -> bool:
        heard = link.stamp_ns - self._offset_ns, link.parent, link.child
        return any(
            (own.stamp_ns, own.parent, own.child) == heard
            and np.allclose(link.parent_from_child, own.parent_from_child, atol=1e-6)
            for own in reversed(self._sent)
        )
