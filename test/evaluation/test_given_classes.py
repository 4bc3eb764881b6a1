import numpy as np
from PIL import Image
from recordings.rigs import Sensed

from depth_perception.config import Config, EvaluationConfig
from depth_perception.evaluation.labelling.given_classes import GivenClasses
from depth_perception.recordings.reader import Bag


def test_a_coloured_palette_gives_its_indices_and_255_is_no_class(mine_bag, tmp_path):
    frame = Sensed(mine_bag).frames[0]
    image = Image.fromarray(np.array([[1, 2, 255]], np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, *[224] * 759])
    image.save(tmp_path / f"{frame.picture.stamp_ns}.png")
    (tmp_path / "classes.yaml").write_text("ids: {1: road, 2: mud}")
    config = EvaluationConfig(classes=str(tmp_path / "classes.yaml"), class_files=str(tmp_path))
    with Bag(mine_bag, Config()) as bag:
        given = GivenClasses(bag, config)
    assert [given.set.names[n] for n in given.of_pixels(frame)[0]] == ["road", "mud", "unlabelled"]
    assert not given.problems()
