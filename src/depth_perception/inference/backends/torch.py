"""torch: the reference on a CPU, and half precision in a CUDA graph on a GPU."""

import copy

import numpy as np
import torch

from depth_perception.arrays import Bytes
from depth_perception.config import AUTO
from depth_perception.inference import hub
from depth_perception.inference.backends import INVERSE_DEPTH, LABELS, MIN_DEPTH, SKY, Lane, Outputs
from depth_perception.inference.backends.choice import has_nvidia_gpu
from depth_perception.inference.card import Card
from depth_perception.inference.framing import FILL_RGB, Framing, gain_and_offset
from depth_perception.inference.verify import CHECK_IMAGE, Verdict, first_sound, read_image
from depth_perception.networks.half import HalfPrecision
from depth_perception.networks.pretrained import load_pretrained, load_segmenter

_LANES = 2
_WARM_UPS = 3


class Framed(torch.nn.Module):
    """What `graph.framed_graph` is to ONNX: (h, w, 3) uint8 in, named outputs out."""

    def __init__(self, network: torch.nn.Module, card: Card, framing: Framing) -> None:
        super().__init__()
        self.network = network
        self._card, self._framing = card, framing
        colours = np.array([FILL_RGB, *gain_and_offset(card)], np.float32).reshape(3, 3, 1, 1)
        self.colours = torch.nn.Buffer(torch.from_numpy(colours))

    def forward(self, rgb: torch.Tensor) -> dict[str, torch.Tensor]:
        functional, card, framing = torch.nn.functional, self._card, self._framing
        top, left, bottom, right = framing.margins
        fill, gain, offset = self.colours
        image = rgb.permute(2, 0, 1)[None].float()
        image = functional.interpolate(image, framing.samples, mode="bilinear")
        image = functional.avg_pool2d(image, framing.pooling) - fill
        maps = self.network(functional.pad(image, (left, right, top, bottom)) * gain + offset)
        maps = maps[None] if card.gives_depth else maps
        if any(framing.margins):
            maps = functional.interpolate(maps, framing.network, mode="bilinear")
            maps = maps[..., top : top + framing.content[0], left : left + framing.content[1]]
        if not card.gives_depth:
            card.check_channels(maps.shape[1])
            return {LABELS: maps.argmax(1, keepdim=True).int()}
        outputs = {INVERSE_DEPTH: maps if card.output == "disparity" else 1 / maps.clamp(MIN_DEPTH)}
        if sky := card.sky:
            outputs[SKY] = maps < sky.below if sky.above is None else maps > sky.above
        return outputs


class _GraphLane:
    def __init__(self, module: Framed, shape: tuple[int, int]) -> None:
        self._module = module  # The graph holds only the addresses of its weights.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()
        self._pinned_image = torch.zeros(*shape, 3, dtype=torch.uint8).pin_memory()
        self._image = self._pinned_image.cuda()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UPS):
                module(self._image)
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._outputs = module(self._image)
        self._pinned = {name: value.cpu().pin_memory() for name, value in self._outputs.items()}

    def __call__(self, rgb: Bytes) -> Outputs:
        self._pinned_image.numpy()[:] = rgb
        with torch.cuda.stream(self._stream):
            self._image.copy_(self._pinned_image, non_blocking=True)
            self._graph.replay()
            for name, value in self._outputs.items():
                self._pinned[name].copy_(value, non_blocking=True)
        self._stream.synchronize()
        return {name: value.numpy().copy() for name, value in self._pinned.items()}


def cpu_lane(module: Framed) -> Lane:
    def run(rgb: Bytes) -> Outputs:
        outputs = module(torch.from_numpy(rgb.copy()))
        return {name: value.numpy() for name, value in outputs.items()}

    return run


def load_module(card: Card, framing: Framing, precision: str) -> tuple[list[Lane], Verdict]:
    """There is no engine to cache, so the comparison with FP32 is made at every start."""
    on_gpu = has_nvidia_gpu() and torch.backends.cuda.is_built()  # type: ignore[no-untyped-call]
    if on_gpu:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    fixed = None if card.size.rule == "aspect" else framing.network
    folder = hub.fetch(card.source, card.name)
    network = (
        load_pretrained(folder, fixed, None) if card.gives_depth else load_segmenter(folder, None)
    )
    reference = cpu_lane(Framed(network, card, framing))
    image = read_image(CHECK_IMAGE, framing.image)

    def make(precision: str) -> list[Lane]:
        if not on_gpu:
            return [reference]
        own = copy.deepcopy(network)
        module = Framed(HalfPrecision(own) if precision == "fp16" else own, card, framing).cuda()
        return [_GraphLane(module, framing.image) for _ in range(_LANES)]

    precisions = ["fp16", "fp32"] if on_gpu and precision == AUTO else ["fp32"]
    return first_sound(card.name, precisions, make, image, reference(image))
