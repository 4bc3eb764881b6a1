from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.depth.anchors import lidar_anchors
from depth_perception.depth.labelled_sky import labelled_sky
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.poses import BODY_FROM_OPTICAL, pose
from depth_perception.semantics.class_set import Legend
from depth_perception.semantics.labels import Segmented
from depth_perception.sensors.frames import Frame

CAMERA = Camera(120, 80, 100, 100, 59.5, 39.5)
NO_RETURNS = lidar_anchors(np.empty((0, 3), np.float32), CAMERA)


def shot(sky, time_s=0.0, pitch_deg=0.0, epoch=0):
    turn = pose(Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix(), (0, 0, 0))
    picture = SimpleNamespace(stamp_ns=int(time_s * 1e9), frame="eye")
    frame = Frame(picture, None, SimpleNamespace(epoch=epoch), turn @ BODY_FROM_OPTICAL, None)
    rgb = np.where(sky[..., None], (150, 190, 240), (90, 80, 70)).astype(np.uint8)
    return frame, RectifiedImage(rgb, CAMERA)


def above(row):
    return np.repeat(np.arange(80)[:, None] < row, 120, axis=1)


def segmented(sky):
    return Segmented.of(*shot(sky), sky.astype(np.uint8), Legend.of(("road", "sky")))


def test_there_is_no_sky_far_below_the_horizon_or_between_lidar_returns():
    everywhere = above(80)
    rings_m = [(x, y, 20) for x in np.arange(-2, 2, 0.1) for y in (-4, -2, 0)]  # Rows 20, 30, 40
    returns = lidar_anchors(np.array(rings_m, np.float32), CAMERA)
    sky = labelled_sky(segmented(everywhere), *shot(everywhere), returns)
    np.testing.assert_equal(sky[:, :45], above(45)[:, :45])
    assert sky[:17, 52:68].all() and not sky[19:, 52:68].any()


def test_an_earlier_mask_turns_with_the_camera_and_spares_what_has_come_since():
    now = above(20)  # The nose has dipped by ten pixels.
    now[5:20, 40:60] = False
    sky = labelled_sky(segmented(above(30)), *shot(now, 0.4, pitch_deg=5.5), NO_RETURNS)
    assert not (sky & ~now).any()
    assert sky.sum() > 0.8 * now.sum()


def test_an_old_mask_or_one_of_another_drive_is_not_used():
    for later in ({"time_s": 4}, {"time_s": -1}, {"time_s": 0.1, "epoch": 1}):
        assert labelled_sky(segmented(above(30)), *shot(above(30), **later), NO_RETURNS) is None
