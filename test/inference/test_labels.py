import numpy as np
import pytest
import yaml
from inference import toys

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import LABELS, openvino
from depth_perception.inference.card import CATALOGUE, find_card
from depth_perception.inference.framing import Framing
from depth_perception.inference.loader import check_models
from depth_perception.inference.verify import RejectedError, deviation


@pytest.mark.parametrize("rule", ["stretch", "letterbox"])
def test_labels_cover_the_image_and_no_margin(tmp_path, rule):
    card = toys.write_segmenter(tmp_path, size={"rule": rule, "width": 64, "height": 64})
    ids = np.kron([[0, 1], [2, 0]], np.ones((16, 32), int))
    rgb = np.eye(3, dtype=np.uint8)[ids] * 200
    labels = openvino.reference(toys.graph_of(card, (32, 64)))(rgb)[LABELS][0, 0]
    np.testing.assert_equal(labels[:: len(labels) // 32], ids)


def test_a_card_that_names_too_few_classes_is_refused(tmp_path):
    card = toys.write_segmenter(tmp_path, labels={"classes": ["sky", "road"]})
    with pytest.raises(PerceptionError, match=r"tells 3 classes apart, but .* names 2"):
        toys.graph_of(card, (48, 64))


def test_a_card_finds_its_classes_beside_it_and_orders_them_by_id(tmp_path):
    (tmp_path / "pit.yaml").write_text(
        "ids: {9: Slop, 0: void, 2: sky, 5: x}\nkinds: {mud: [slop]}"
    )
    legend = find_card(toys.write_segmenter(tmp_path, labels={"classes": "pit.yaml"})).labels.legend
    assert (legend.names, legend.kinds) == (("sky", "x", "slop"), ("sky", "", "mud"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.name": "upernet-ade20k"}, "gives labels and no depth|needs torch"),
        ({"semantics.model": "metric3d-small"}, "gives no labels"),
        ({"semantics.model": "upernet-ade"}, "did you mean upernet-ade20k"),
    ],
)
def test_a_network_of_the_wrong_kind_is_named(settings, message):
    with pytest.raises(PerceptionError, match=message):
        check_models(Config().updated(settings))


def test_an_engine_is_refused_if_its_labels_differ():
    expected = {LABELS: np.arange(100) % 7}
    assert deviation({LABELS: np.r_[5, expected[LABELS][1:]]}, expected) == 0.01
    with pytest.raises(RejectedError, match=r"85\.0% of its labels differ"):
        deviation({LABELS: np.zeros(100)}, expected)


def test_upernet_agrees_with_transformers_at_another_aspect_than_its_export(tmp_path):
    from inference.architectures import torch, transformers

    from depth_perception.inference.backends.torch import Framed, cpu_lane
    from depth_perception.inference.export import write_onnx
    from depth_perception.networks.pretrained import load_segmenter

    torch.manual_seed(0)
    stages = [f"stage{n}" for n in (1, 2, 3, 4)]
    backbone = transformers.ConvNextConfig(
        hidden_sizes=[8] * 4, depths=[1] * 4, out_features=stages
    )
    config = transformers.UperNetConfig(
        backbone_config=backbone, hidden_size=16, auxiliary_in_channels=8, num_labels=150
    )
    model = transformers.UperNetForSemanticSegmentation(config).eval().requires_grad_(False)
    for weights in model.parameters():
        if weights.ndim > 1:
            weights.normal_(std=weights[0].numel() ** -0.5)
    model.save_pretrained(tmp_path)
    fields = yaml.safe_load(CATALOGUE["upernet-ade20k"].read_text())
    fields |= {"source": {"path": "."}, "normalisation": {}}
    fields["size"] |= {"width": 160, "height": 128}
    card, rgb = find_card(toys.write_card(tmp_path, **fields)), toys.scene(96, 224)
    write_onnx(card, tmp_path, tmp_path / "model.onnx")
    exported = toys.write_card(tmp_path, **fields | {"source": {"path": "model.onnx"}})

    imagenet = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    processor = transformers.SegformerImageProcessorPil(do_resize=False, **imagenet)
    expected = model(processor(rgb, return_tensors="pt").pixel_values).logits.argmax(1).numpy()
    assert len(np.unique(expected)) > 5
    module = Framed(load_segmenter(tmp_path, None), card, Framing.of(card.size, 96, 224))
    for lane in (openvino.reference(toys.graph_of(exported, (96, 224))), cpu_lane(module)):
        assert (lane(rgb)[LABELS][0] == expected).mean() > 0.999
