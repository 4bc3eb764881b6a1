"""Which frames of the tree are the vehicle."""

from typing import NamedTuple

from depth_perception.config import Frames
from depth_perception.geometry.transforms import TransformBuffer

_WORLDS = ("odom", "map", "world", "earth")


class Body(NamedTuple):
    base: str  # `frames.base`, or the frame that stands in for it
    root: str  # The highest that rides on the vehicle
    moves_in: str | None  # The parent of that on /tf


def find_body(tree: TransformBuffer, frames: Frames, sensor: str, camera: str | None) -> Body:
    """Of the rig that carries `sensor`."""

    def lacks_camera(frame: str) -> bool:
        above = tree.ancestors(camera) if camera and tree.connected(frame, camera) else [frame]
        return frame not in above

    base = frames.base if tree.connected(frames.base, sensor) else tree.body(sensor)[0]
    root, moves_in = tree.body(base)
    # Links within the vehicle may be sent on /tf too: base_footprint, or a sensor's mount.
    while moves_in and not moves_in.endswith((frames.odom, *_WORLDS)):
        if not (moves_in.startswith("base_") or lacks_camera(root)):
            break
        root, moves_in = tree.body(moves_in)
    return Body(root if base != frames.base and lacks_camera(base) else base, root, moves_in)
