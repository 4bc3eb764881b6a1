import numpy as np

from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact.augment import augmented, moved
from depth_perception.training.compact.views import View, split


def square():
    """One metre wide, at 5 m."""
    inside = np.zeros((60, 96), bool)
    inside[20:40, 30:50] = True
    rgb = np.dstack([inside * np.uint8(200)] * 3)
    return View(rgb, np.where(inside, 5, np.inf).astype(np.float16), inside.astype(np.uint8), 100.0)


def test_held_out_stretches_are_whole_and_touch_nothing_that_is_learnt():
    learn, held_out = split(range(200))
    assert held_out == [*range(85, 100), *range(185, 200)]
    assert np.abs(np.subtract.outer(learn, held_out)).min() > 5


def test_a_moved_view_keeps_its_truth_in_place_and_its_things_their_size():
    random = np.random.default_rng(0)
    for view in (moved(random, square()) for _ in range(20)):
        inside = view.labels == 1
        assert np.array_equal(inside, view.depth_m == 5)
        assert np.array_equal(view.labels == UNLABELLED, np.isnan(view.depth_m))
        assert np.mean(view.rgb[inside, 0] > 100) > 0.95
        assert abs(np.sqrt(inside.sum()) * 5 / view.focal_px - 1) < 0.05


def test_every_augmentation_leaves_a_bright_thing_brighter_than_its_background():
    random = np.random.default_rng(0)
    for view in (augmented(random, square()) for _ in range(100)):
        assert view.rgb.dtype == np.uint8
        assert view.rgb[view.labels == 1].mean() > view.rgb[view.labels == 0].mean() + 10
