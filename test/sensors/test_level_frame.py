import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.config import Config
from depth_perception.geometry.poses import pose
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.sensors.level_frame import LevelFrame

TILTED = pose(Rotation.from_euler("ZYX", [2.0, 0.2, -0.1]).as_matrix(), (5, 6, -100))
RAISED = Transform(0, "base_footprint", "base_link", pose(np.eye(3), (0, 0, 1)), static=True)


def moved(stamp_s, child="base_link"):
    return Transform(round(stamp_s * SECOND_NS), "odom", child, TILTED)


def test_it_keeps_the_place_and_the_heading_and_undoes_the_tilt():
    level = LevelFrame(Config().updated({"motion.time_offset_s": 2}))
    assert level.follow(RAISED) is None
    link = level.follow(moved(7, "base_footprint"))
    assert (link.stamp_ns, link.child) == (5 * SECOND_NS, "base_link_level")
    assert level.is_own(link)
    base = TILTED @ RAISED.parent_from_child
    expected = pose(Rotation.from_euler("z", 2.0).as_matrix(), base[:3, 3])
    np.testing.assert_allclose(base @ link.parent_from_child, expected, atol=1e-9)


def test_fast_odometry_is_thinned_and_time_may_start_anew():
    level = LevelFrame(Config())
    due = [stamp_s for stamp_s in (9, 9.01, 9.02, 9.03, 1) if level.follow(moved(stamp_s))]
    assert due == [9, 9.03, 1]
    assert level.follow(moved(2, "wheel")) is None


def test_a_frame_of_that_name_is_left_to_its_owner():
    level = LevelFrame(Config())
    assert not level.is_own(theirs := moved(1, "base_link_level"))
    assert level.follow(theirs) is level.follow(moved(1)) is None
