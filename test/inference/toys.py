"""Small ONNX networks whose answers are known, and cards for them."""

import numpy as np
import onnx
import onnx.parser
import yaml
from onnx import numpy_helper

from depth_perception.config import ModelConfig
from depth_perception.inference.backends import INVERSE_DEPTH, openvino
from depth_perception.inference.card import find_card
from depth_perception.inference.framing import Framing
from depth_perception.inference.graph import framed_graph
from depth_perception.inference.loader import load_network
from depth_perception.inference.verify import CHECK_IMAGE, read_image

RAW = {"white": 255, "mean": [0, 0, 0], "std": [1, 1, 1]}
# With RAW, the depth is 1 + red / 10 and the second output is blue.
COLOURS = """
    depth = Conv(pixels, red, one)
    blueness = Conv(pixels, blue)
"""
WEIGHTS = {
    "red": np.reshape([0.1, 0, 0], (1, 3, 1, 1)),
    "blue": np.reshape([0, 0, 1], (1, 3, 1, 1)),
    "one": [1],
}


def network(body=COLOURS, weights=WEIGHTS, *, inputs="float[n, 3, h, w] pixels", opset=17):
    outputs = ", ".join(f"float[] {name}" for name in ("depth", "blueness") if f"{name} =" in body)
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} toy ({inputs}) => ({outputs}) {{ {body} }}")
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(values, np.float32), name))
    return model


def write_card(folder, model=None, **fields):
    """`model` is ONNX, by default COLOURS, unless a `source` is given. Returns the card's path."""
    folder.mkdir(parents=True, exist_ok=True)
    if "source" not in fields:
        onnx.save(model or network(), folder / "toy.onnx")
    defaults = {
        "source": {"path": "toy.onnx"},
        "output": "metric",
        "size": {"rule": "stretch", "width": 64, "height": 48},
        "normalisation": RAW,
    }
    (folder / "toy.yaml").write_text(yaml.safe_dump(defaults | fields))
    return str(folder / "toy.yaml")


def write_segmenter(folder, **fields):
    """A pixel's label is its strongest colour: red, green or blue."""
    model = network("depth = Conv(pixels, same)", {"same": np.eye(3).reshape(3, 3, 1, 1)})
    defaults = {"output": "labels", "labels": {"classes": ["mud", "grass", "sky"]}}
    return write_card(folder, model, **defaults | fields)


def load(name, **settings):
    config = ModelConfig(name=name, **{"backend": "openvino"} | settings)
    return load_network(config, has_lidar=True)[0]


def graph_of(name, shape):
    """The graph that a GPU gets for images of this shape."""
    card = find_card(name)
    return framed_graph(card.source.path, card, Framing.of(card.size, *shape))


def run_in_fp32(graph, rgb):
    return openvino.reference(graph)(rgb)[INVERSE_DEPTH][0, 0]


def scene(height, width):
    return read_image(CHECK_IMAGE, (height, width))


def median_error(values, expected):
    assert values.shape == expected.shape
    assert expected.std() > 0.02 * expected.mean() > 0, "a flat answer would pass anything"
    return np.median(np.abs(values / expected - 1))
