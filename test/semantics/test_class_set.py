import numpy as np
import pytest

from depth_perception.errors import PerceptionError
from depth_perception.semantics.class_set import GEOMETRIC, ClassSet

MAP = ("drivable ground", "rough ground", "obstacle", "overhang")


def named(classes, *ids):
    return [classes.names[index] for index in classes.indices(np.array(ids)).tolist()]


def test_auto_knows_semantickitti_and_invents_no_other_names():
    assert named(ClassSet("auto"), 40, 252 + (7 << 16), 0) == ["road", "car", "unlabelled"]
    other = ClassSet("auto")
    assert named(other, 3, 10) == ["id 3", "id 10"]
    assert other.unnamed == [3, 10]


def test_truth_and_map_meet_in_the_finest_classes_that_both_can_tell():
    classes = ClassSet("auto")
    assert classes.common(GEOMETRIC, MAP)[1] == dict(
        zip(MAP, ["ground", "ground", "obstacle", "obstacle"], strict=True)
    )
    of_true, _ = classes.common(["parking", "car", "pole"], [*MAP, "vehicle"])
    assert of_true == {"parking": "drivable ground", "car": "vehicle", "pole": "obstacle"}


def test_a_mapping_of_ones_own(tmp_path):
    path = tmp_path / "my classes.yaml"
    path.write_bytes(b"\xef\xbb\xbfids: {'7': ramp}\r\nkinds: {road: [ramp]}\r\n")
    classes = ClassSet(str(path))
    assert named(classes, 7) == ["ramp"]
    assert classes.common(["ramp"], MAP)[0] == {"ramp": "drivable ground"}
    path.write_text("id: {7: ramp}")
    with pytest.raises(PerceptionError, match=r"my classes\.yaml: id: Extra"):
        ClassSet(str(path))
