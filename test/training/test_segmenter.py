from dataclasses import replace

import cv2
import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.inference.card import Size
from depth_perception.inference.loader import load_segmenter

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")

from depth_perception.training.segmenter import Recipe, train  # noqa: E402
from depth_perception.training.segmenter_data import open_images  # noqa: E402

PAINT = np.array([(120, 170, 250), (130, 130, 130), (90, 50, 20)], np.uint8)
CLASSES = """
ids: [Sky, haul road, slurry, void]
colours: {sky: [120, 170, 250], haul road: '#828282', slurry: [90, 50, 20]}
kinds: {mud: [slurry]}
"""


def scene(seed, shape=(48, 64)):
    random, ids = np.random.default_rng(seed), np.ones(shape, np.uint8)
    ids[: random.integers(10, 20)] = 0
    cv2.circle(ids, (int(random.integers(10, 54)), 34), 11, 2, -1)
    return np.clip(PAINT[ids] + random.normal(0, 5, (*shape, 3)), 0, 255).astype(np.uint8), ids


def paletted(ids, colours):
    image = Image.fromarray(ids).convert("P")
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def folder(path, count=3, image="images/{}.jpg", labels="labels/{}.png", form=Image.fromarray):
    for number in range(count):
        rgb, ids = scene(number)
        for name, picture in ((image, Image.fromarray(rgb)), (labels, form(ids))):
            (path / name.format(number)).parent.mkdir(parents=True, exist_ok=True)
            picture.save(path / name.format(number))
    (path / "classes.yaml").write_text(CLASSES)
    return path


def assert_clean(path):
    images = open_images(path, None)
    assert (images.names, len(images.train)) == (("sky", "haul road", "slurry"), 3)
    for number, pair in enumerate(images.train):
        np.testing.assert_equal(images.read(pair, images.names)[1], scene(number)[1])


@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("train/{}.png", "trainannot/{}.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("images/{}_L.png", "labels/{}_L.png"),
        ("{}.JPG", "{}.png"),
        ("pit {}.png", "pit {}_mask.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("north pit/{}.jpg", "Masks/{}.jpg.png"),
        ("day{}/img/0.jpg", "day{}/ann/0.png"),
        ("leftImg8bit/train/a/{}_leftImg8bit.png", "gtFine/train/a/{}_gtFine_labelIds.png"),
        ("0/pylon_camera_node/{}.jpg", "0/pylon_camera_node_label_id/{}.png"),
    ],
)
def test_layouts(tmp_path, image, labels):
    assert_clean(folder(tmp_path, image=image, labels=labels))


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: Image.fromarray(ids.astype(np.uint16)),
        lambda ids: Image.fromarray(ids).convert("RGB"),
        lambda ids: Image.fromarray(PAINT[ids]).convert("RGBA"),
        lambda ids: paletted(ids, [(0, 0, 0), (128, 0, 0), (0, 128, 0)]),
        lambda ids: paletted(2 - ids, PAINT[::-1]),
        lambda ids: paletted(2 - ids, [(2, 2, 2), (1, 1, 1), (0, 0, 0)]),
    ],
)
def test_forms_of_labels(tmp_path, form):
    assert_clean(folder(tmp_path, form=form))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels/1.png", np.full((48, 64), 9), r"1\.png holds the ids 9, which"),
        ("labels/1.png", np.full((48, 64, 3), (1, 2, 255)), "holds the colours #0102ff"),
        ("labels/1.png", np.zeros((24, 32)), r"1\.png is 32x24 but 1\.jpg is 64x48"),
        ("labels/7.png", np.zeros((48, 64)), r"no image for the labels .*7\.png"),
        ("masks/1.png", np.zeros((48, 64)), "are of the same image"),
        ("labels/1.png", "", r"cannot read .*1\.png"),
        ("images/2.jpg", "broken", r"cannot read .*2\.jpg"),
        ("classes.yaml", "ids: [void, road, void]", "hold only road"),
        ("classes.yaml", CLASSES.replace("[slurry]", "[slury]"), "the nearest is 'slurry'"),
        ("classes.yaml", None, "the labels' ids have no names"),
    ],
)
def test_faults_are_named_before_training(tmp_path, name, content, message):
    path = folder(tmp_path) / name
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content.astype(np.uint8)).save(path)
    elif content is None:
        path.unlink()
    else:
        path.write_text(content)
    with pytest.raises(PerceptionError, match=message):
        open_images(tmp_path, None)


def test_a_palette_may_be_transparent_and_may_not_contradict_its_colours(tmp_path):
    path, ids = folder(tmp_path) / "labels" / "0.png", scene(0)[1]
    (tmp_path / "classes.yaml").write_text(CLASSES.replace("colours", "colors"))
    ids[:5] = 255
    paletted(ids + 1, [(0, 0, 0), *PAINT]).save(path, transparency=0)
    images = open_images(tmp_path, None)
    np.testing.assert_equal(images.read(images.train[0], images.names)[1], ids)
    paletted(2 - scene(0)[1], [(91, 50, 20), *PAINT[1::-1]]).save(path)
    with pytest.raises(PerceptionError, match="holds the colours #5b3214"):
        open_images(tmp_path, None)


def test_twelve_bit_images_are_as_bright_as_from_a_topic(tmp_path):
    rgb = scene(0)[0]
    folder(tmp_path, image="images/{}.png")
    cv2.imwrite(str(tmp_path / "images" / "0.png"), rgb[..., ::-1].astype(np.uint16) << 4)
    images = open_images(tmp_path, None)
    np.testing.assert_equal(images.read(images.train[0], images.names)[0], rgb)


def test_an_empty_folder_and_lossy_labels_are_named(tmp_path):
    with pytest.raises(PerceptionError, match="holds no images"):
        open_images(tmp_path, None)
    with pytest.raises(PerceptionError, match="is a JPEG"):
        open_images(folder(tmp_path, labels="labels/{}.jpg"), None)


def test_test_images_are_never_learnt_from(tmp_path):
    folder(
        folder(tmp_path, 3, "train/{}.jpg", "trainannot/{}.png"),
        2,
        "test/{}.jpg",
        "testannot/{}.png",
    )
    images = open_images(tmp_path, None)
    assert [pair.labels.parent.name for pair in images.train] == ["trainannot"] * 3
    assert [pair.labels.parent.name for pair in images.held_out] == ["testannot"] * 2


def test_the_card_labels_a_camera_of_another_aspect_and_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    tiny = transformers.Dinov2Config(hidden_size=8, num_attention_heads=1, image_size=56)
    transformers.Dinov2Model(tiny).save_pretrained(tmp_path / "dino")
    size = Size(rule="aspect", width=70, height=56, multiple=14)
    recipe = Recipe(steps=40, views=14, size=size, backbone=tmp_path / "dino")
    images, out = open_images(folder(tmp_path / "site", 8), None), tmp_path / "my pit"

    def no_bar(name):
        return lambda done, total: None

    trained = train(images, recipe, out, no_bar)
    assert len(trained.iou) == 3 and min(trained.iou.values()) > 0.75
    network = load_segmenter(Config().updated({"semantics.model": str(out)}))
    assert (network.name, network.legend.kinds) == ("my pit", ("sky", "", "mud"))
    rgb, ids = scene(99, (48, 120))
    labels = cv2.resize(network.segment(rgb), (120, 48), interpolation=cv2.INTER_NEAREST_EXACT)
    assert (labels == ids).mean() > 0.9
    with pytest.raises(PerceptionError, match="already holds"):
        train(images, replace(recipe, seed=1), out, no_bar)
