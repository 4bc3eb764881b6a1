"""Puts a card's pre- and post-processing around an ONNX network, so that the engine does it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from depth_perception.errors import PerceptionError
from depth_perception.inference.backends import IMAGE, INVERSE_DEPTH, LABELS, MIN_DEPTH, SKY
from depth_perception.inference.backends.openvino import output_shape
from depth_perception.inference.card import Card
from depth_perception.inference.framing import FILL_RGB, Framing, Shape, gain_and_offset
from depth_perception.inference.nodes import Nodes, opset


def _read(path: Path, *, load_external_data: bool) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf", load_external_data)
    except (DecodeError, OSError, onnx.checker.ValidationError) as error:
        raise PerceptionError(f"cannot read {path} as ONNX: {error}") from None


def external_files(path: Path) -> list[Path]:
    """The files that an ONNX file keeps weights in, if any."""
    tensors = _read(path, load_external_data=False).graph.initializer
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    for name in names:
        if (
            Path(name).is_absolute()
            or ".." in Path(name).parts
            or not (path.parent / name).is_file()
        ):
            raise PerceptionError(f"{path} keeps its weights in {name}, which is not beside it")
    return [path.parent / name for name in sorted(names)]


def framed_graph(path: Path, card: Card, framing: Framing) -> onnx.ModelProto:
    """A graph of fixed shapes from IMAGE, (1, h, w, 3) uint8, to INVERSE_DEPTH, SKY, LABELS."""
    model = _read(path, load_external_data=True)
    if opset(model) < 11:
        raise PerceptionError(f"{path} has opset {opset(model)}; export it with 17 or later")
    graph, nodes = model.graph, Nodes(model, "framing")
    pixels = _image_input(graph, card, framing.network)
    normalised = _normalised(nodes, card, framing)
    kind, (gain, offset) = pixels.type.tensor_type.elem_type, gain_and_offset(card)
    if kind == TensorProto.UINT8 and not np.allclose([gain, offset], [[1] * 3, FILL_RGB]):
        raise PerceptionError(
            f"{card.name} takes uint8, so its card needs "
            "`normalisation: {white: 255, mean: [0, 0, 0], std: [1, 1, 1]}`"
        )
    nodes("Cast", normalised, output=pixels.name, to=kind)
    nodes.added.extend(graph.node)
    names = [output.name for output in graph.output]

    outputs = _add_depth(nodes, card, framing) if card.gives_depth else {}
    if card.labels:
        logits = _output(nodes, card, card.labels.output_name or card.output_name)
        best = nodes(
            "ArgMax", _without_margins(nodes, logits, len(card.labels.classes), framing), axis=1
        )
        nodes("Cast", best, output=LABELS, to=TensorProto.INT32)
        outputs[LABELS] = TensorProto.INT32

    del graph.input[:], graph.output[:]
    describe = helper.make_tensor_value_info
    graph.input.append(describe(IMAGE, TensorProto.UINT8, [1, *framing.image, 3]))
    graph.output.extend(describe(name, kind, [1, 1, None, None]) for name, kind in outputs.items())
    nodes.replace_graph()
    # Before version 4, every initialiser had to be an input too.
    model.ir_version = max(model.ir_version, 4)
    if card.labels:
        _check_logits(_inner_shape(model, logits), card)
    if card.gives_depth and card.source.is_onnx:
        depth = card.output_name or names[0]
        with suppress(RuntimeError):  # TensorRT may know an operator that OpenVINO lacks.
            _check_depth(_inner_shape(model, depth), card, [n for n in names if n != depth])
    return model


def _add_depth(nodes: Nodes, card: Card, framing: Framing) -> dict[str, TensorProto.DataType]:
    depth = _output_map(nodes, card, card.output_name, framing)
    if card.output == "disparity":
        nodes("Identity", depth, output=INVERSE_DEPTH)
    else:
        nodes(
            "Reciprocal",
            nodes("Max", depth, np.array([MIN_DEPTH], np.float32)),
            output=INVERSE_DEPTH,
        )
    outputs = {INVERSE_DEPTH: TensorProto.FLOAT}
    if sky := card.sky:
        score = _output_map(nodes, card, sky.output_name, framing) if sky.output_name else depth
        op, threshold = ("Less", sky.below) if sky.above is None else ("Greater", sky.above)
        nodes(op, score, np.array([threshold], np.float32), output=SKY)
        outputs[SKY] = TensorProto.BOOL
    return outputs


def _inner_shape(model: onnx.ModelProto, tensor: str) -> list[int]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.append(helper.make_empty_tensor_value_info(tensor))
    return output_shape(probe, tensor)


def _check_depth(shape: list[int], card: Card, others: list[str]) -> None:
    if len(shape) < 2 or 1 in shape[-2:] or max(shape[:-2], default=1) > 1:
        choice = f", or set `output_name` to {' or '.join(others)}" if others else ""
        raise PerceptionError(
            f"{card.name} gives depth of shape {shape}; export it as (1, 1, h, w){choice}"
        )


def _check_logits(shape: list[int], card: Card) -> None:
    if len(shape) != 4:
        raise PerceptionError(
            f"{card.name} gives labels of shape {shape}; it must give (1, classes, h, w) logits"
        )
    if shape[1] > 0:
        card.check_channels(shape[1])


def _image_input(graph: onnx.GraphProto, card: Card, shape: Shape) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [
        value for value in graph.input if value.name not in weights
    ]
    if len(inputs) != 1:
        names = [value.name for value in inputs]
        raise PerceptionError(f"{card.name} takes {names}; it must take one image and no more")
    sides = [max(side.dim_value, 0) for side in inputs[0].type.tensor_type.shape.dim]
    wanted = [1, 3, *shape]
    if len(sides) != 4 or any(a not in {0, b} for a, b in zip(sides, wanted, strict=True)):
        raise PerceptionError(
            f"{card.name} takes {[side or 'any' for side in sides]}, but its card's `size` "
            f"gives {wanted} (batch, colour, height, width)"
        )
    return inputs[0]


def _normalised(nodes: Nodes, card: Card, framing: Framing) -> str:
    # TensorRT takes uint8 only into a cast.
    image = nodes("Transpose", nodes("Cast", IMAGE, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    if framing.samples != framing.image:
        image = _resize(nodes, image, [1, 3, *framing.samples])
    if framing.pooling != (1, 1):
        image = nodes("AveragePool", image, kernel_shape=framing.pooling, strides=framing.pooling)
    fill, gain, offset = (
        np.float32(colours).reshape(1, 3, 1, 1) for colours in (FILL_RGB, *gain_and_offset(card))
    )
    image = nodes("Sub", image, fill)
    if any(framing.margins):
        top, left, bottom, right = framing.margins
        image = nodes("Pad", image, [0, 0, top, left, 0, 0, bottom, right])
    return nodes("Add", nodes("Mul", image, gain), offset)


def _output(nodes: Nodes, card: Card, name: str | None) -> str:
    """An output, by default the first, as float32."""
    names = [output.name for output in nodes.model.graph.output]
    if name and name not in names:
        raise PerceptionError(f"{card.name} has no output '{name}', only {', '.join(names)}")
    return nodes("Cast", name or names[0], to=TensorProto.FLOAT)


def _output_map(nodes: Nodes, card: Card, name: str | None, framing: Framing) -> str:
    """As (1, 1, h, w), without the margins."""
    values = _output(nodes, card, name)
    sides = nodes("Slice", nodes("Shape", values), [-2], [8])
    values = nodes("Reshape", values, nodes("Concat", [1, 1], sides, axis=0))
    return _without_margins(nodes, values, 1, framing)


def _without_margins(nodes: Nodes, values: str, channels: int, framing: Framing) -> str:
    if not any(framing.margins):
        return values
    corner = np.array(framing.margins[:2])
    values = _resize(nodes, values, [1, channels, *framing.network])
    return nodes("Slice", values, corner, corner + framing.content, [2, 3])


def _resize(nodes: Nodes, values: str, shape: list[int]) -> str:
    absent = "" if opset(nodes.model) >= 13 else np.empty(0, np.float32)
    return nodes("Resize", values, absent, absent, shape, mode="linear")
