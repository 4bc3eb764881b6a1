"""Our exports against transformers' own processors and models."""

import numpy as np
import pytest
from inference import toys
from inference.architectures import CONFIGS, make, torch, transformers

from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import INVERSE_DEPTH
from depth_perception.inference.card import CATALOGUE, find_card
from depth_perception.inference.framing import Framing


class Operators(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.add(function.overloadpacket.__name__)
        return function(*args, **kwargs or {})


def processor_for(name, height, width):
    """As the published checkpoints configure them, at our size."""
    size = {"height": height, "width": width}
    if name == "glpn-kitti":
        return transformers.GLPNImageProcessorPil()
    if name == "zoedepth":
        return transformers.ZoeDepthImageProcessorPil(
            size=size, do_pad=False, keep_aspect_ratio=False, ensure_multiple_of=32
        )
    if name.startswith("depth-anything"):
        imagenet = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
        return transformers.DPTImageProcessorPil(size=size, ensure_multiple_of=14, **imagenet)
    return transformers.DPTImageProcessorPil(size=size, resample=2)


def from_transformers(model, name, rgb, shape):
    pixels = processor_for(name, *shape)(rgb, return_tensors="pt").pixel_values
    depth = model(pixels).predicted_depth[0].numpy()
    return depth if find_card(name).output == "disparity" else 1 / depth


def framing_for(path, name):
    """Not the aspect that was exported, except that transformers' DPT takes only squares."""
    aspect = (1, 1) if name in {"dpt-large", "midas-hybrid"} else (1, 3)
    size = find_card(path).size
    return Framing.of(size, *Framing.of(size, *aspect).network)


def test_every_transformers_card_has_a_stand_in():
    exported = {name for name in CATALOGUE if not find_card(name).source.is_onnx}
    assert exported - set(CONFIGS) == {"depth-anything-v1-small", "upernet-ade20k"}
    first, second = (find_card(f"depth-anything-v{version}-small") for version in (1, 2))
    assert first.model_copy(update={"name": second.name, "source": second.source}) == second


@pytest.mark.parametrize("name", CONFIGS)
def test_export_agrees_with_transformers(stand_in, name):
    model, path, exported = stand_in(name)
    shape = framing_for(path, name).network
    rgb = toys.scene(*shape)
    ours = toys.run_in_fp32(toys.graph_of(exported, shape), rgb)
    expected = from_transformers(model, name, rgb, shape)
    assert toys.median_error(ours, expected) < 1e-4
    np.testing.assert_allclose(ours, expected, 2e-3, 1e-4)


def test_shrinking_in_the_graph_is_close_to_an_antialiased_resize(stand_in):
    name = "depth-anything-v2-small"
    model, path, exported = stand_in(name)
    rgb = toys.scene(400, 640)
    shape = Framing.of(find_card(path).size, 400, 640).network
    ours = toys.run_in_fp32(toys.graph_of(exported, (400, 640)), rgb)
    assert toys.median_error(ours, from_transformers(model, name, rgb, shape)) < 0.005


@pytest.mark.parametrize("name", CONFIGS)
def test_torch_module_agrees_with_the_export_and_could_be_captured(stand_in, name):
    from depth_perception.inference.backends.torch import Framed, cpu_lane
    from depth_perception.networks.half import HalfPrecision
    from depth_perception.networks.pretrained import load_pretrained

    _, path, exported = stand_in(name)
    card, rgb = find_card(path), toys.scene(150, 420)
    framing = Framing.of(card.size, 150, 420)
    network = load_pretrained(card.source.path, framing.network, attention=None)
    expected = toys.run_in_fp32(toys.graph_of(exported, (150, 420)), rgb)
    module = Framed(network, card, framing)
    np.testing.assert_allclose(cpu_lane(module)(rgb)[INVERSE_DEPTH][0, 0], expected, 2e-3, 1e-4)

    # A CUDA graph cannot capture reading a value back, or a tensor that is made on the host.
    image = torch.from_numpy(rgb)
    with Operators() as operators:
        module(image)
    assert "convolution" in operators.seen
    assert not operators.seen & {"_local_scalar_dense", "lift_fresh", "nonzero"}

    half = cpu_lane(Framed(HalfPrecision(network), card, framing))(rgb)[INVERSE_DEPTH][0, 0]
    assert half.dtype == np.float32
    assert 0 < toys.median_error(half, expected) < 0.005


def test_dpt_keeps_a_wide_grid_whose_patches_would_make_a_square(stand_in):
    from depth_perception.networks.pretrained import load_pretrained

    folder = find_card(stand_in("dpt-large")[1]).source.path
    assert load_pretrained(folder, None, "eager")(torch.zeros(1, 3, 32, 128)).shape == (1, 32, 128)


def test_zoedepth_stays_outdoors_whatever_its_classifier_says(stand_in, tmp_path):
    from depth_perception.networks.pretrained import load_pretrained

    model, _ = make("zoedepth", tmp_path)
    pixels = torch.randn(1, 3, 96, 128)
    outdoors = model(pixels).predicted_depth
    model.metric_head.mlp_classifier.linear2.bias[1] = -1e4
    model.save_pretrained(tmp_path)
    assert not torch.allclose(model(pixels).predicted_depth, outdoors, rtol=0.1)
    ours = load_pretrained(tmp_path, (96, 128), "eager")(pixels)
    torch.testing.assert_close(ours, outdoors, rtol=1e-3, atol=0)
    with pytest.raises(PerceptionError, match="ZoeDepth needs a fixed size"):
        load_pretrained(tmp_path, None, "eager")


def test_missing_weights_are_not_made_up(tmp_path):
    from depth_perception.networks.pretrained import load_pretrained

    model, _ = make("depth-anything-v2-small", tmp_path)
    weights = {k: v for k, v in model.state_dict().items() if k != "head.conv2.weight"}
    model.save_pretrained(tmp_path, state_dict=weights)
    with pytest.raises(PerceptionError, match=r"lack head\.conv2\.weight"):
        load_pretrained(tmp_path, None, "eager")
