"""Labels to and from messages."""

from typing import Any

import numpy as np

from depth_perception.geometry.camera import Camera
from depth_perception.mapping.label_view import LabelView
from depth_perception.messages import standard
from depth_perception.messages.typestore import make
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.classes import coloured, palette
from depth_perception.semantics.labels import LabelMap
from depth_perception.sensors.headers import stamp_ns
from depth_perception.sensors.images import pixels


def image(labels: LabelMap) -> Any:
    return standard.image(_header(labels), labels.labels, "mono8")


def class_names(labels: LabelMap) -> Any:
    names, kinds = labels.legend.names, labels.legend.kinds
    colours = palette(names).ravel()
    return make("depth_perception/ClassNames", _header(labels), list(names), list(kinds), colours)


def preview(labels: LabelMap) -> Any:
    return standard.image(_header(labels), coloured(labels.labels, labels.legend.names), "rgb8")


def decode_labels(image: Any, classes: Any) -> LabelMap:
    labels = pixels(image, "u1", 1)[..., 0]
    return LabelMap(stamp_ns(image.header), image.header.frame_id, labels, _legend(classes))


def label_view(view: LabelView) -> Any:
    camera = view.camera
    return make(
        "depth_perception/LabelView",
        stamp_ns=view.stamp_ns,
        camera_pose=view.odom_from_camera.ravel(),
        width=camera.width,
        height=camera.height,
        pinhole=np.array([camera.fx, camera.fy, camera.cx, camera.cy], float),
        labels=view.labels.ravel(),
        depth_m=view.depth_m.ravel(),
        sigma_m=view.sigma_m.ravel(),
        names=list(view.legend.names),
        kinds=list(view.legend.kinds),
    )


def decode_label_view(message: Any) -> LabelView:
    labels, depth_m, sigma_m = (
        np.array(values).reshape(message.height, message.width)
        for values in (message.labels, message.depth_m, message.sigma_m)
    )
    camera = Camera(message.width, message.height, *map(float, message.pinhole))
    odom_from_camera = np.array(message.camera_pose).reshape(4, 4)
    return LabelView(
        message.stamp_ns, odom_from_camera, camera, labels, depth_m, sigma_m, _legend(message)
    )


def _legend(message: Any) -> Legend:
    return Legend(tuple(message.names), tuple(message.kinds))


def _header(labels: LabelMap) -> Any:
    return standard.header(labels.stamp_ns, labels.frame)
