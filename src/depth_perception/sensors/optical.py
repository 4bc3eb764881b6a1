"""Images that are stamped with a frame of the camera's body, x forward, and not an optical one."""

import numpy as np

from depth_perception.arrays import Floats
from depth_perception.config import Config
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, transform
from depth_perception.geometry.transforms import NoTransformError, Transform, TransformBuffer
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.gravity import Gravity
from depth_perception.sensors.images import Picture
from depth_perception.sensors.problems import Problems

_SAME_CAMERA_M = 0.2
_UPRIGHT = 0.5  # The cosine up to which a camera's body is taken to be pitched.


class OpticalFrames:
    def __init__(
        self, config: Config, transforms: TransformBuffer, gravity: Gravity, problems: Problems
    ) -> None:
        self._frames, self._transforms = config.frames, transforms
        self._gravity, self._problems = gravity, problems
        self._settled: tuple[str, str] | None = None  # The images' frame, and its optical one
        self.unpublished: list[Transform] = []

    def of(self, picture: Picture, sweep: Sweep | None, *, final: bool) -> str:
        """The picture's optical frame. Unless `final`, more transforms may yet arrive."""
        frame = picture.frame
        if self._settled and self._settled[0] == frame:
            return self._settled[1]
        if "optical" in frame.lower():
            return frame
        try:
            is_body = self._is_body(picture, sweep)
        except NoTransformError:
            is_body = None
        optical = self._in_tree(frame) if is_body is not False or frame.endswith("_link") else None
        if optical is None and is_body is None and not (final and frame.endswith("_link")):
            return frame
        if optical is None and is_body is not False:
            if not final:
                return frame
            optical = f"{frame.removesuffix('_link')}_optical_frame"
            optical = f"{frame}_made_optical" if optical in self._transforms else optical
            self.unpublished.append(Transform(0, frame, optical, BODY_FROM_OPTICAL, static=True))
            self._transforms.add(self.unpublished[-1])
        if optical:
            self._problems.notice(
                "camera frame is not optical",
                f"'{frame}' has x forward, so depth is published in '{optical}'",
            )
        self._settled = frame, optical or frame
        return self._settled[1]

    def _in_tree(self, frame: str) -> str | None:
        """Of several, as a stereo camera has, the colour camera's and then the nearest."""
        found = []
        for other in self._transforms.fixed_to(frame):
            if frame in self._transforms.ancestors(other):
                pose = self._transforms.lookup(frame, other, 0)
                away_m = np.linalg.norm(pose[:3, 3])
                turned = np.allclose(pose[:3, :3], BODY_FROM_OPTICAL[:3, :3], atol=0.05)
                if turned and away_m < _SAME_CAMERA_M:
                    found.append(("color" not in other and "rgb" not in other, away_m, other))
        return min(found)[-1] if found else None

    def _is_body(self, picture: Picture, sweep: Sweep | None) -> bool | None:
        """An optical frame with z up would look at the sky. None if nothing says where up is."""
        frame, stamp_ns, tree = picture.frame, picture.stamp_ns, self._transforms
        if frame == self._frames.base == "base_link":
            return True
        up: Floats | None = None
        for upright in (self._frames.base, self._frames.odom):
            if up is None and upright != frame and tree.connected(upright, frame):
                up = tree.lookup(upright, frame, stamp_ns)[2, :3]
        if up is None and (measured := self._gravity.up(frame, stamp_ns)):
            up = measured.direction
        if up is None and sweep and sweep.frame != frame and len(sweep.points_m):
            camera_from_lidar = tree.lookup(frame, sweep.frame, stamp_ns)
            x, y, z = transform(camera_from_lidar, sweep.points_m[::16]).T
            if np.mean(z > 2 * np.hypot(x, y)) > 0.02:  # The LiDAR looks along z too.
                return False
            up = camera_from_lidar[:3, 2]
        if up is None:
            return None
        # Looking straight down with x, it could also be an optical frame that lies on its side.
        return bool(up[2] > _UPRIGHT or (up[0] < -_UPRIGHT and frame.endswith("_link")))
