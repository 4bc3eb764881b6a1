"""Where the sensors are: the chain of transforms, and whether the images bear it out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.arrays import Bytes, Floats
from depth_perception.depth.colours import colour_depth
from depth_perception.doctor.extrinsic import Fit, Scene, check_alignment
from depth_perception.doctor.findings import Section
from depth_perception.doctor.sources import SENSORS
from depth_perception.doctor.survey import Survey
from depth_perception.geometry.poses import invert, pose, quaternion, transform
from depth_perception.geometry.projection import project
from depth_perception.geometry.transforms import NoTransformError, Transform
from depth_perception.sensors.calibration import static_links
from depth_perception.sensors.frames import Frame

_LINK = "publish it on /tf_static, or set frames.static='{} {} x y z qx qy qz qw'"
_SOURCES = {"tf": "/tf", "odometry": "the Odometry topic", "lidar": "LiDAR odometry"}
_OVERLAY_PX = 1400


def check_transforms(survey: Survey) -> Section:
    section, tree = Section("Transforms (=> moves)"), survey.tree
    for key, frame in survey.frames.items():
        root, *children = reversed(tree.ancestors(frame))
        chain = "".join(f" {'->' if survey.links[c].static else '=>'} {c}" for c in children)
        section.table.append((key, (root or "(no frame_id)") + chain))
    for key in (key for key in SENSORS if survey.frames.get(key) == ""):
        section.fault(f"{survey.inputs[key].topic} has no frame_id", "set one in its driver")
    sensors = [key for key in survey.inputs if survey.frames.get(key)]
    if not set(sensors) & set(SENSORS):
        return section
    first, base = survey.frames[sensors[0]], survey.config.frames.base
    for key in sensors[1:]:
        if not tree.connected(first, frame := survey.frames[key]):
            # A link is given by its child, which must not have a parent yet.
            ends = (first, tree.ancestors(frame)[-1])
            if tree.connected(frame, base):
                ends = (frame, tree.ancestors(first)[-1])
            report = section.fault if survey.inputs[key].role == "lidar" else section.note
            report(f"no transform connects '{first}' and '{frame}'", _LINK.format(*ends))
    if not any(tree.connected(base, frame) for frame in survey.frames.values()):
        section.note(
            f"no sensor is connected to '{base}', so the vehicle is taken to be at the sensors",
            "name the vehicle's frame in frames.base, or add the link with frames.static",
        )
    if survey.pose and survey.pose.source in _SOURCES:
        source, frame = _SOURCES[survey.pose.source], survey.pose.link.parent
        section.ok(f"the pose comes from {source}, and the maps are in '{frame}'")
    elif survey.pose:
        section.note("there is no pose, so each map holds one frame", "publish odometry")
    return section


def check_mounting(survey: Survey) -> tuple[Section, dict[str, Bytes]]:
    """With pictures of the returns over the image, by name."""
    section, pictures = Section("LiDAR against the image"), {}
    for key, pairs in survey.scenes.items():
        topic, name = survey.inputs[key].topic, key.replace(" ", "")
        scenes = [scene for _, scene in pairs]
        frame, shown = max(pairs, key=lambda pair: len(pair[1].points_m))
        pictures[name] = overlay(shown, np.eye(4))
        if not len(shown.points_m):
            report = section.note if "lidar 2" in survey.inputs else section.fault
            report(
                f"no return of {topic} falls in the image",
                "if both look the same way, the transform between them is wrong: see that it is "
                "not inverted, and that the image's frame has z forward, x right and y down",
            )
            continue
        alignment = check_alignment(scenes)
        size, basis = np.linalg.norm(alignment.turn_deg), _frames(scenes)
        if alignment.fit is Fit.ALIGNED:
            section.ok(f"{topic} fits the image, on {basis}: the best fit is {size:.1f}° away")
        elif alignment.fit is Fit.UNKNOWN:
            section.note(
                f"cannot tell whether {topic} fits the image: on {basis}, too little stands out, "
                "or it is far off",
                "look at the overlay; record by day, moving past poles, trees or vehicles",
            )
        else:
            turn = pose(Rotation.from_rotvec(alignment.turn_deg, degrees=True).as_matrix())
            pictures[f"{name}_corrected"] = overlay(shown, turn)
            link = _corrected_link(survey, key, frame, turn) if alignment.precise else None
            given = static_links(survey.config.frames.static)
            value = (
                "; ".join(map(_as_setting, (given | {link.child: link}).values())) if link else ""
            )
            axes = zip(("pitch", "yaw", "roll"), alignment.turn_deg.round(1) + 0, strict=True)
            section.fault(
                f"{topic} is turned by {size:.1f}° against the camera, on {basis} "
                f"(to correct: {', '.join(f'{axis} {deg:+.1f}°' for axis, deg in axes)})",
                "calibrate the two again" + (f", or set frames.static='{value}'" if link else ""),
                {"frames.static": value} if link else {},
            )
    return section, pictures


def overlay(scene: Scene, turn: Floats) -> Bytes:
    """The returns, moved by `turn`, as dots from red (near) to blue (far)."""
    zoom = _OVERLAY_PX / max(scene.rgb.shape)
    camera = scene.camera.resized(*(round(zoom * side) for side in scene.rgb.shape[1::-1]))
    points = project(transform(turn, scene.points_m), camera)
    depth_m = np.full((camera.height, camera.width), np.inf, np.float32)
    np.minimum.at(depth_m, (points.row, points.column), points.depth_m)
    side = 2 if len(points.row) > 10_000 else 3
    dots_m = np.asarray(cv2.erode(depth_m, np.ones((side, side), np.uint8)), np.float32)
    rgb = cv2.resize(scene.rgb, (camera.width, camera.height))
    return np.where(dots_m[..., None] < 1e9, colour_depth(dots_m), rgb).astype(np.uint8)


def _frames(scenes: Sequence[Scene]) -> str:
    return f"{len(scenes)} frames" if scenes[1:] else "one frame"


def _corrected_link(survey: Survey, key: str, frame: Frame, turn: Floats) -> Transform | None:
    """Which sensor has moved is not known; turning the camera spares the maps.

    None if neither has a fixed link of its own.
    """
    tree, stamp_ns, base = survey.tree, frame.picture.stamp_ns, frame.pose.link.child
    base_from_camera = invert(frame.pose.link.parent_from_child) @ frame.odom_from_camera
    move = base_from_camera @ turn @ invert(base_from_camera)
    camera, lidar = survey.frames["image"], survey.frames[key]
    ways = [(camera, lidar, invert(move)), (lidar, camera, move)]
    for child, other, by in ways["lidar 2" in survey.inputs :]:
        link = survey.links.get(child)
        if link and link.static and child not in tree.ancestors(other):
            with suppress(NoTransformError):
                parent_from_base = tree.lookup(link.parent, base, stamp_ns)
                new = parent_from_base @ by @ invert(parent_from_base) @ link.parent_from_child
                return replace(link, parent_from_child=new)
    return None


def _as_setting(link: Transform) -> str:
    numbers = np.r_[link.parent_from_child[:3, 3], quaternion(link.parent_from_child)].round(5) + 0
    return " ".join([link.parent, link.child, *(f"{number:g}" for number in numbers)])
