"""Metric depth, road elevation and occupancy from camera, LiDAR and IMU."""

from pkgutil import extend_path

# An editable install leaves the generated depth_perception.msg in site-packages.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
NAMESPACE = "depth_perception"  # Of the nodes and their topics
