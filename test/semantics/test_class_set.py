import numpy as np
import pytest

from depth_perception.errors import PerceptionError
from depth_perception.recordings.datasets import unscenes3d
from depth_perception.semantics.class_set import COMMON, GEOMETRIC, ClassSet, read_classes
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.simulation.labels import Label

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


@pytest.mark.parametrize(
    ("source", "count", "meanings"),
    [
        ("ade20k", 150, {3: "sky", 14: "rough ground", 22: "water", 84: "vehicle", 129: "water"}),
        ("cityscapes", 19, {7: "drivable ground", 23: "sky", 25: "person", 31: "vehicle"}),
        ("semantickitti", 19, {44: "drivable ground", 71: "vegetation", 254: "person"}),
        ("rellis", 19, {7: "sky", 31: "water", 33: "mud", 27: "obstacle"}),
        ("unscenes3d", 11, {3: "vehicle", 9: "mud", 11: "drivable ground"}),
        ("camvid", 11, {0: "sky", 4: "drivable ground", 10: "person"}),
        ("simulator", 15, {0: "sky", 5: "mud", 13: "vehicle"}),
    ],
)
def test_every_class_of_a_set_merges_into_a_common_one(source, count, meanings):
    classes = ClassSet(source)
    table = classes.merged(COMMON)
    assert len(classes.names) == 1 + count and table[0] == UNLABELLED
    assert (table[1 : 1 + count] < len(COMMON)).all()
    assert [COMMON[n] for n in table[classes.indices(np.array([*meanings]))]] == [
        *meanings.values()
    ]


def test_the_sets_agree_with_the_code_that_writes_their_ids():
    assert read_classes("simulator").names[1:] == tuple(it.name.lower() for it in Label if it)
    assert ClassSet("unscenes3d").names == unscenes3d.CLASS_NAMES
