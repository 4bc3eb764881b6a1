"""The compact network as a model: an ONNX file and its card."""

from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from depth_perception.errors import PerceptionError
from depth_perception.files import check_format
from depth_perception.inference.card import Card, Size, find_card, write_card
from depth_perception.inference.framing import Shape
from depth_perception.networks.compact import CANONICAL_FOCAL_PX, INPUTS, Compact, Inputs
from depth_perception.networks.export import export_onnx

MODEL_FILE = "compact.onnx"
_INPUTS_KEY, _FORMAT_KEY = "compact_inputs", "depth_perception.compact_format"
_FORMAT = 1  # Fixes the architecture, which only training needs to know.


class _Exported(torch.nn.Module):
    def __init__(self, network: Compact) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        log_depth, logits = self.network(image)
        # The bound keeps half precision from overflowing.
        return log_depth.clamp(max=8).exp(), logits


def size_rule(shape: Shape) -> Size:
    return Size(rule="aspect", height=shape[0], width=shape[1], multiple=2)


def write_model(
    network: Compact, classes: tuple[str, ...], shape: Shape, name: str, folder: Path
) -> Path:
    """Gives the card's path. With no `classes`, the card is for depth alone."""
    path, exported = folder / MODEL_FILE, _Exported(network.cpu()).eval()
    export_onnx(exported, path, shape, free_sides=True, outputs=("depth", "logits"), fold=False)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {_INPUTS_KEY: network.inputs, _FORMAT_KEY: str(_FORMAT)})
    onnx.save(model, path)
    card = {
        "name": name,
        "source": {"path": MODEL_FILE},
        "output": "canonical",
        "output_name": "depth",
        "canonical_focal_px": CANONICAL_FOCAL_PX,
        "labels": {"output_name": "logits", "classes": list(classes)} if classes else None,
        "size": size_rule(shape),
        "normalisation": {"mean": [0.5] * 3, "std": [0.5] * 3},
        "run_with_real_weights": True,
    }
    return write_card(Card.model_validate(card), folder)


def read_network(name: str) -> Compact:
    """The network of a card that `write_model` wrote."""
    source = find_card(name).source
    try:
        model = onnx.load(source.path) if source.path and source.is_onnx else onnx.ModelProto()
    except DecodeError as error:
        raise PerceptionError(f"cannot read {source.path} as ONNX: {error}") from None
    told = {entry.key: entry.value for entry in model.metadata_props}
    check_format(Path(name), int(told.get(_FORMAT_KEY, 1)), _FORMAT)
    inputs = told.get(_INPUTS_KEY)
    if inputs not in INPUTS:
        raise PerceptionError(
            f"training cannot start from {name}, only from compact or a model of `train depth`"
        )
    stored = {
        each.name: torch.tensor(numpy_helper.to_array(each)) for each in model.graph.initializer
    }
    # The exporter stores equal tensors once.
    copies = (n for n in model.graph.node if n.op_type == "Identity" and n.input[0] in stored)
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    try:
        network = Compact(inputs, len(stored["network.segmenter.2.bias"]))
        _Exported(network).load_state_dict(stored)
    except (KeyError, RuntimeError):
        raise PerceptionError(f"{source.path} has been changed, and cannot be trained") from None
    return network


def refitted(network: Compact, inputs: Inputs, classes: int) -> Compact:
    """A network for other inputs or classes, with all the weights of `network` that fit it."""
    fresh = Compact(inputs, classes)
    weights = fresh.state_dict()
    for name, old in network.state_dict().items():
        if old.shape == weights[name].shape:
            weights[name] = old
    fresh.load_state_dict(weights)
    return fresh
