import pytest

from depth_perception.config import PRESETS, Config, load_config
from depth_perception.errors import PerceptionError


def test_the_vehicle_preset_is_the_defaults_and_the_uav_flies():
    presets = {name: load_config(name) for name in PRESETS}
    assert presets["vehicle"] == Config()
    assert presets["uav"].vehicle.flies


def test_a_file_changes_only_what_it_names_in_a_preset(tmp_path):
    (tmp_path / "rig.yaml").write_text("lidar: {min_range_m: 2}")
    config = load_config(tmp_path / "rig.yaml", load_config("uav"))
    assert (config.vehicle.flies, config.lidar.min_range_m) == (True, 2)


@pytest.mark.parametrize(
    "text",
    [
        "elevation:\n  size_m: 20.0\n",
        "elevation.size_m: 20\n",
        "\ufeffelevation:\r\n  size_m: 20\r\n",
        "/**:\n  ros__parameters:\n    use_sim_time: true\n    elevation: {size_m: 2.0e1}\n",
        "elevation:\xa0\n  size_m: '20'\nlidar:\n  # min_range_m: 2\ncamera:\n  calibration:\n",
    ],
)
def test_a_file_is_read_as_people_save_it(tmp_path, monkeypatch, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my rig.yaml").write_bytes(text.encode())
    assert load_config("~/my rig.yaml") == Config().updated({"elevation.size_m": 20.0})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "elevation: {cel_m: 1}",
            "unknown setting 'elevation.cel_m'; the nearest is 'elevation.cell_m'",
        ),
        ("elevation: {cell_m: -1}", "elevation.cell_m = -1: Input should be greater"),
        ("elevation: {cell_m: .nan}", "elevation.cell_m = nan"),
        ("elevation: [", "is not YAML"),
        (
            "lidar: {max_gap_s: 1}\nlidar: {min_range_m: 2}",
            "'lidar' stands twice, in lines 1 and 2",
        ),
        ("topics: {image: [/a, /b]}", "only topics.lidar takes several"),
        ("", "holds no settings"),
        ("- 1", "must hold 'name: value' pairs"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(PerceptionError, match=cause) as error:
        load_config(tmp_path / "rig.yaml")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "typed", [["/a", "b/c"], "/a,b/c", " /a, b/c/ ", "/a b/c /a", "['/a', \"b/c\"]", "/a;b/c"]
)
def test_several_lidars_are_named_as_people_type_them(typed):
    assert Config().updated({"topics.lidar": typed}).topics.lidars == ["/a", "b/c"]


def test_a_section_may_override_the_general_one_but_not_another_robots(tmp_path):
    path, section = tmp_path / "fleet.yaml", "{}: {{ros__parameters: {{vehicle.width_m: {}}}}}\n"
    path.write_text(section.format("/**", 2) + section.format("/lorry/**", 4))
    assert load_config(path).vehicle.width_m == 4
    path.write_text(path.read_text() + section.format("/rover/**", 0.8))
    with pytest.raises(PerceptionError, match=r"width_m differs in '/lorry/\*\*' and '/rover"):
        load_config(path)
