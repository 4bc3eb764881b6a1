"""Our inference against transformers and ONNX Runtime, as ratios from one run.

Needs the `models` extra and the `bench` group. docs/benchmarks-inference.md has the method.
"""

import os

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import logging
import subprocess
import sys
import time
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import onnxruntime
import torch
import transformers
import typer
import yaml
from PIL import Image

from depth_perception.config import ModelConfig
from depth_perception.inference import hub
from depth_perception.inference.backends.choice import has_nvidia_gpu
from depth_perception.inference.card import CATALOGUE, DEFAULT_MODEL, Source, find_card
from depth_perception.inference.export import exported
from depth_perception.inference.framing import FILL_RGB, Framing, gain_and_offset, resized
from depth_perception.inference.loader import load_network, named_network
from depth_perception.inference.timing import interleaved_s, overlapped_s
from depth_perception.inference.verify import CHECK_IMAGE, read_image
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record

SHAPE = (1200, 1920)
RUN_FRAMES = (4, 24)
BARE = "transformers FP32, bare model"


def main(
    work: Annotated[Path, typer.Option(help="Keeps inputs between runs.")] = Path("out/benchmark"),
    rounds: int = 5,
    zoedepth: bool = True,
) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("depth_perception").setLevel(logging.INFO)
    frames = kept(work / "frames", write_frames)
    if load_network(ModelConfig(), has_lidar=True)[0]:
        small = DEFAULT_MODEL
    else:
        small = str(kept(work / "stand-in", write_stand_in) / "stand-in.yaml")
    compare(small, frames, 4 * rounds)
    if zoedepth:
        bare_s = compare("zoedepth", frames, rounds)
        time_run(work, frames, bare_s)


def kept(folder: Path, write) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (Path(scratch) / "new").mkdir()
            write(Path(scratch) / "new")
            (Path(scratch) / "new").rename(folder)
    return folder


def write_frames(folder: Path) -> None:
    drive = Drive("mine", seed=1)
    for frame in range(0, 160, 10):
        cv2.imwrite(str(folder / f"{frame:03}.png"), drive.render(frame).rgb[..., ::-1])


def pixels_for(name: str, rgb: np.ndarray, shape: tuple[int, int]) -> torch.Tensor:
    gain, offset = gain_and_offset(find_card(name))
    pixels = (resized(rgb, shape) - FILL_RGB) * gain + offset
    return torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32))


def write_stand_in(folder: Path) -> None:
    """Depth Anything V2 Small's architecture: DINOv2's weights, and a head fitted to the simulator.

    Weights do not change the time of a precision, but they decide which ones pass the check.
    """
    torch.manual_seed(0)
    backbone = transformers.Dinov2Backbone.from_pretrained(
        hub.fetch(Source(hub="facebook/dinov2-small")),
        out_indices=[3, 6, 9, 12],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(backbone_config=backbone.config)
    model = transformers.DepthAnythingForDepthEstimation(config)
    model.backbone = backbone.requires_grad_(False)
    model.head.conv3.bias.data.fill_(1)
    grid, examples = (20, 32), []
    shape = (14 * grid[0], 14 * grid[1])
    for drive in (Drive(scene, seed) for scene in ("mine", "forest") for seed in (10, 11, 12)):
        for view in map(drive.render, range(0, 80, 20)):
            features = backbone(pixels_for(DEFAULT_MODEL, view.rgb, shape)).feature_maps
            disparity = cv2.resize(np.nan_to_num(1 / view.depth_m), shape[::-1])
            examples.append((features, torch.from_numpy(disparity / disparity.mean())))
    optimiser = torch.optim.Adam([*model.neck.parameters(), *model.head.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-4, total_steps=300)
    for index in torch.randint(len(examples), [schedule.total_steps]):
        features, truth = examples[index]
        optimiser.zero_grad()
        (model.head(model.neck(features, *grid), *grid)[0] - truth).abs().mean().backward()
        optimiser.step()
        schedule.step()
    model.save_pretrained(folder)
    card = yaml.safe_load(CATALOGUE[DEFAULT_MODEL].read_text()) | {"source": {"path": "."}}
    (folder / "stand-in.yaml").write_text(yaml.safe_dump(card))


def rivals(name: str, rgb: np.ndarray) -> dict:
    """The bare models are handed a ready tensor, so their times leave out all image work."""
    card = find_card(name)
    shape = Framing.of(card.size, *SHAPE).network
    pixels = pixels_for(name, rgb, shape)
    model = transformers.AutoModelForDepthEstimation.from_pretrained(hub.fetch(card.source))
    if has_nvidia_gpu():
        return {
            "transformers pipeline": pipeline_of(model, card, shape),
            "transformers pipeline, FP16": pipeline_of(deepcopy(model).half(), card, shape),
        }
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("height", shape[0])
    options.add_free_dimension_override_by_name("width", shape[1])
    session = onnxruntime.InferenceSession(exported(card)[0], options)
    return {
        BARE: lambda _: torch.inference_mode()(model)(pixels),
        "ONNX Runtime FP32, bare model": lambda _: session.run(None, {"pixels": pixels.numpy()}),
    }


def pipeline_of(model, card, shape: tuple[int, int]):
    processor = transformers.DPTImageProcessor(
        size={"height": shape[0], "width": shape[1]},
        image_mean=card.normalisation.mean,
        image_std=card.normalisation.std,
    )
    run = transformers.pipeline("depth-estimation", model, image_processor=processor, device="cuda")
    return lambda rgb: run(Image.fromarray(rgb))


def compare(name: str, frames: Path, rounds: int) -> float:
    """Prints a table, and returns the first rival's seconds a frame."""
    rgb = read_image(CHECK_IMAGE, SHAPE)
    ours, in_engine_s = {}, {}
    other = {"backend": "torch"} if has_nvidia_gpu() else {"calibration": str(frames)}
    for settings in ({}, other):
        network, _ = named_network(ModelConfig(name=name, **settings))
        engine = network.engine(*SHAPE)
        label = f"{network.backend}, {engine.verdict.deviation:.2%} from FP32"
        if label not in ours:
            ours[label], in_engine_s[label] = partial(network, focal_px=1000.0), []
            for lane in [engine.idle.get() for _ in range(engine.idle.qsize())]:
                engine.idle.put(partial(timed, lane, in_engine_s[label]))
    theirs = rivals(name, rgb)
    contestants = theirs | ours
    # Thread pools spin for a while after their turn, which would slow the next contestant.
    turns = [turn for run in contestants.values() for turn in (run, lambda _: time.sleep(0.1))]
    seconds = dict(zip(contestants, interleaved_s(turns, rgb, rounds)[::2], strict=True))

    rows, columns = engine.framing.network
    print(f"\n{network.name} at {columns}x{rows}; load average {os.getloadavg()[0]:.1f}")
    for label, times in seconds.items():
        line = f"  {label}: median {1000 * np.median(times):.1f} ms, best {1000 * times.min():.1f}"
        if label in ours:
            ratios = (f"{np.median(seconds[rival]) / np.median(times):.2f}x" for rival in theirs)
            outside = np.median(1 - in_engine_s[label][1:] / times)
            line += f"; {' and '.join(ratios)}; {outside:.1%} outside the engine"
            if has_nvidia_gpu():
                line += f"; {1000 * overlapped_s(ours[label], rgb, 100):.1f} ms overlapped"
        print(line, flush=True)
    return float(np.median(seconds[next(iter(theirs))]))


def timed(lane, seconds: list[float], rgb: np.ndarray):
    start_s = time.perf_counter()
    outputs = lane(rgb)
    seconds.append(time.perf_counter() - start_s)
    return outputs


def time_run(work: Path, frames: Path, rival_s: float) -> None:
    """The difference between a long and a short bag leaves the start-up out."""
    drive = Drive("mine", seed=2, width=1280, height=800)
    bags = [kept(work / f"bag-{count}", partial(record, drive, count)) for count in RUN_FRAMES]
    command = [Path(sys.executable).with_name("depth-perception"), "run", "--model", "zoedepth"]

    def run_s(bag: Path, options: list[str]) -> float:
        with TemporaryDirectory() as out:
            start_s = time.perf_counter()
            subprocess.run([*command, bag, "--out", out, *options], check=True, stdout=sys.stderr)
            return time.perf_counter() - start_s

    print()
    for label, options in {
        "": [],
        ", calibrated": ["--set", f"model.calibration={frames}"],
    }.items():
        # The first run compiles kernels.
        _, short_s, long_s = (run_s(bag, options) for bag in (bags[0], *bags))
        frame_s = (long_s - short_s) / (RUN_FRAMES[1] - RUN_FRAMES[0])
        print(
            f"run with zoedepth{label}: {1000 * frame_s:.0f} ms a frame, {rival_s / frame_s:.2f}x; "
            f"start-up {short_s - RUN_FRAMES[0] * frame_s:.1f} s; "
            f"load average {os.getloadavg()[0]:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
