from dataclasses import replace

import numpy as np
import pytest
from inference import toys

from depth_perception.config import Config
from depth_perception.evaluation.offline import score_bag
from depth_perception.messages import labels as messages
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.frames import Frame

SMALL = {"model.name": "none", "elevation.size_m": 24, "occupancy.size_m": 24}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The mine's ground is more red than blue, so all of it is mud; its sky is sky."""
    folder = tmp_path_factory.mktemp("segmenter")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield Config().updated(SMALL | {"semantics.model": toys.write_segmenter(folder)})


def test_labels_are_scored_at_their_own_rate_and_name_the_voxels(mine_bag, config):
    score = score_bag(mine_bag, config.updated({"evaluation.truth": "exact"}), lambda *_: None)
    labels = score.summary["labels"]
    assert (score.summary["frames"], labels["frames"]) == (12, 3)
    assert labels["by_class"]["sky"] > 0.8
    assert score.summary["occupancy"]["by_class"]["mud"] > 0.05
    (figure,) = (each for each in score.figures if each["title"].startswith("Labels"))
    assert [panel["caption"] for panel in figure["panels"]] == ["Image", "Labels", "Truth"]


@pytest.fixture
def pipeline(config):
    pipeline = Pipeline(config)
    pipeline.load_model(has_lidar=True)
    pipeline.load_segmenter()
    return pipeline


@pytest.fixture
def frames(mine_bag, config, pipeline):
    with Bag(mine_bag, config) as bag:
        samples = [sample for record in bag.records(pipeline.problems) for sample in record.samples]
    return [it for sample in samples for it in pipeline.sense(sample) if isinstance(it, Frame)]


def test_labels_of_a_frozen_image_name_no_voxels(pipeline, frames):
    for frame in frames[0], frames[8]:
        stuck = replace(frame, picture=replace(frame.picture, message=frames[0].picture.message))
        assert pipeline.segment(stuck)
        assert (pipeline.estimate(stuck)[-1].view is None) == (frame is frames[8])


def test_labels_that_take_many_frames_keep_the_depth_and_pose_of_their_own(pipeline, frames):
    lens, results = frames[0].lens, []

    class SlowLens:
        """Depth goes on while the segmenter is at work."""

        def rectify(self, *arguments):
            results.extend(map(pipeline.estimate, frames[:8]))
            return lens.rectify(*arguments)

    (labels,) = pipeline.segment(Frame(**vars(frames[0]) | {"lens": SlowLens()}))
    assert [evidence.view for _, evidence in results] == [None] * 8
    view = pipeline.estimate(frames[8])[-1].view
    np.testing.assert_equal(view.odom_from_camera, frames[0].odom_from_camera)
    np.testing.assert_equal(view.depth_m, results[0][0].depth_m)
    assert pipeline.estimate(frames[9])[-1].view is None
    back = messages.decode_labels(messages.image(labels), messages.class_names(labels))
    np.testing.assert_equal(vars(back), vars(labels))
