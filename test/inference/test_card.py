import re
from pathlib import Path

import pytest
import yaml
from inference import toys

from depth_perception.errors import PerceptionError
from depth_perception.inference.card import CATALOGUE, Card, find_card

CARD = """\
source: {path: my net.onnx}
output: metric
size: {rule: stretch, width: 640, height: 480}
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "my net.onnx").touch()
        (tmp_path / "my card.yaml").write_bytes(text.encode(encoding))
        return str(tmp_path / "my card.yaml")

    return write


def test_the_catalogue_is_valid_and_auto_is_depth_anything_v2_small():
    assert [find_card(name).name for name in CATALOGUE] == list(CATALOGUE)
    assert find_card("auto").source.hub == "depth-anything/Depth-Anything-V2-Small-hf"


def test_the_manual_agrees_with_the_catalogue_and_its_cards_are_valid():
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    for name in CATALOGUE:
        (row,) = re.findall(rf"^\| `{name}` .*", manual, re.MULTILINE)
        assert ("| real weights |" in row) == find_card(name).run_with_real_weights
    cards = [yaml.safe_load(text) for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)]
    names = {Card.model_validate(card).name for card in cards}
    assert names >= {"adabins", "newcrfs", "binsformer", "depthformer", "scaledepth"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_card_saved_on_windows_finds_the_file_beside_it(write, tmp_path, encoding):
    card = find_card(write(CARD.replace("\n", "\r\n"), encoding))
    assert (card.name, card.source.path) == ("my card", tmp_path / "my net.onnx")


def test_the_home_folder_is_understood(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(CARD.replace("my net", "~/my net"))
    assert find_card("~/my card.yaml").source.path == tmp_path / "my net.onnx"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("output:", "ouptut:", "unknown key 'ouptut'"),
        ("width", "widht", "unknown key 'size.widht'"),
        ("metric", "metres", "output = 'metres'"),
        ("metric", "canonical", "canonical_focal_px"),
        ("640", "0", "size.width = 0"),
        ("my net", "other", "there is no file .*other.onnx"),
        ("my net.onnx", "my card.yaml", "other formats can run code"),
        ("my net.onnx", ".", "there is no file .*config.json"),
        ("path: my net.onnx", "hub: a/b, file: model.pt", "source.file"),
        ("path: my net.onnx", "path: x.onnx, hub: a/b", "either `path`, or `hub`"),
        ("output: metric", "output: metric\nsky: {}", "either `above` or `below`"),
        ("output: metric", "output: metric\nnormalisation: {std: [1, 0, 1]}", "normalisation.std"),
        (CARD, "", "source: Field required"),
        (CARD, "- a list", "'name: value' pairs"),
    ],
)
def test_a_bad_card_is_one_line_that_names_the_cause(write, old, new, cause):
    with pytest.raises(PerceptionError, match=f"my card.yaml.*{cause}") as raised:
        find_card(write(CARD.replace(old, new)))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("zoe-depth", r"did you mean zoedepth\?.*auto, none, .*depth-anything-v1-small"),
        ("net.onnx", "needs a model card"),
        ("absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_an_unknown_name_is_explained(name, cause):
    with pytest.raises(PerceptionError, match=cause):
        find_card(name)


def test_a_card_of_a_later_format_is_refused_as_such(tmp_path):
    with pytest.raises(PerceptionError, match=r"toy\.yaml is of format 2, and this release"):
        find_card(toys.write_card(tmp_path, format=2, novelty=True))
