"""Torch to ONNX."""

import warnings
from pathlib import Path

import torch

_FREE_SIDES = {"depth": {1: "rows", 2: "columns"}, "logits": {2: "label_rows", 3: "label_columns"}}


def export_onnx(
    network: torch.nn.Module,
    path: Path,
    shape: tuple[int, int],
    *,
    free_sides: bool,
    outputs: tuple[str, ...] = ("depth",),
    fold: bool = True,
) -> None:
    """`network` takes (1, 3, height, width) and gives (1, h, w) "depth", (1, C, h, w) "logits"."""
    free = {"pixels": {2: "height", 3: "width"}} | {name: _FREE_SIDES[name] for name in outputs}
    with torch.no_grad(), warnings.catch_warnings():
        # The tracer warns of every shape check in transformers.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, *shape),),
            str(path),
            input_names=["pixels"],
            output_names=list(outputs),
            dynamic_axes=free if free_sides else None,
            # The first with LayerNormalization, whose decomposed form overflows in FP16.
            opset_version=17,
            do_constant_folding=fold,
            dynamo=False,
        )
