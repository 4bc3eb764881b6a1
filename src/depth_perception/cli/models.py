"""`models` and `build`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_perception.cli import console
from depth_perception.errors import PerceptionError

if TYPE_CHECKING:
    from depth_perception.arrays import Bytes
    from depth_perception.config import Config

_SIZE = "1920x1200"
_TIMED_FRAMES = 10


def models() -> None:
    """List the catalogue of networks for depth and for labels."""
    from depth_perception.inference.card import CATALOGUE, DEFAULT_MODEL, find_card
    from depth_perception.inference.export import is_exported

    rows = [("NAME", "OUTPUT", "INPUT", "RUN WITH", "CACHED", "LICENCE")]
    rows += [
        (
            card.name + (" (auto)" if card.name == DEFAULT_MODEL else ""),
            card.output + (", labels" if card.gives_depth and card.labels else ""),
            f"{card.size.width}x{card.size.height} {card.size.rule}",
            "real weights" if card.run_with_real_weights else "stand-in only",
            "yes" if is_exported(card) else "no",
            card.licence,
        )
        for card in map(find_card, CATALOGUE)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def build(
    model: Annotated[str, typer.Argument(help="auto, a name from `models`, or a card's path.")],
    size: Annotated[
        str | None,
        typer.Option(metavar="WIDTHxHEIGHT", help="Of the camera's images.", show_default=_SIZE),
    ] = None,
    bag: Annotated[Path | None, typer.Option(help="Take the size from this bag's camera.")] = None,
    calibrate: Annotated[
        Path | None, typer.Option(help="Save frames of --bag in this new folder and try INT8.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Only write the ONNX file and its card to this new folder.")
    ] = None,
    config: console.ConfigFile = None,
    overrides: console.Overrides = None,
) -> None:
    """Export a network, build its engine for this machine, check it against FP32 and time it."""
    if model == "none":
        raise PerceptionError("`none` is no network, so there is nothing to build")
    if export and (size or bag or calibrate):
        raise PerceptionError(
            "an --export suits every camera: leave out --size, --bag, --calibrate"
        )
    if size and bag:
        raise PerceptionError("give either --size or --bag")
    if calibrate and not bag:
        raise PerceptionError("--calibrate needs --bag; for images, --set model.calibration=FOLDER")
    from depth_perception.inference.loader import check_card

    settings = console.settings(config, overrides, {"model.name": model})
    check_card(settings.model)
    if export:
        _export(model, export)
        return
    frames = _frames_of(bag, settings) if bag else [_frame_of_size(size or _SIZE, settings)]
    if calibrate:
        _save(frames, calibrate)
        settings = settings.updated({"model.calibration": str(calibrate)})
    _build(frames[0], settings)


def _export(model: str, out: Path) -> None:
    from depth_perception.files import output_folder
    from depth_perception.inference.card import find_card
    from depth_perception.inference.export import export_portable

    with output_folder(out) as folder:
        card = export_portable(find_card(model), folder)
    typer.echo(f"Wrote {out}. Copy it to the robot and give {out / card} as the model.")


def _frame_of_size(size: str, settings: "Config") -> "Bytes":
    """An image as the pipeline would hand it to the network."""
    from depth_perception.geometry.camera import Camera
    from depth_perception.geometry.lens import Lens
    from depth_perception.inference.verify import CHECK_IMAGE, read_image

    if not (sides := re.fullmatch(r"([1-9]\d{1,3})\s*[xX]\s*([1-9]\d{1,3})", size.strip())):
        raise PerceptionError(f"--size takes WIDTHxHEIGHT, such as {_SIZE}, not '{size}'")
    width, height = map(int, sides.groups())
    camera = Camera(width, height, width, width, width / 2, height / 2)
    rgb = read_image(CHECK_IMAGE, (height, width))
    return Lens(camera, camera).rectify(rgb, settings.depth.max_pixels).rgb


def _frames_of(path: Path, settings: "Config") -> list["Bytes"]:
    """Rectified frames, spread evenly over a bag."""
    from depth_perception.geometry.lens import Lens
    from depth_perception.inference.calibration import spread
    from depth_perception.recordings.reader import Bag
    from depth_perception.sensors.images import Picture
    from depth_perception.sensors.problems import Problems

    with Bag(path, settings.updated({"topics.lidar": "none"})) as bag:
        samples = (sample for record in bag.records(Problems()) for sample in record.samples)
        lens = next((sample for sample in samples if isinstance(sample, Lens)), None)
        wanted = spread(bag.count("image"))
        pictures = (sample for sample in samples if isinstance(sample, Picture))
        frames = [
            lens.rectify(picture.rgb(), settings.depth.max_pixels).rgb
            for index, picture in enumerate(pictures)
            if lens and index in wanted
        ]
    if not frames:
        raise PerceptionError(f"{path} has no usable camera images")
    return frames


def _save(frames: list["Bytes"], out: Path) -> None:
    from depth_perception.files import output_folder
    from depth_perception.inference.calibration import LEAST_FRAMES
    from depth_perception.recordings.array_files import write_image

    if len(frames) < LEAST_FRAMES:
        raise PerceptionError(f"--calibrate needs a bag with at least {LEAST_FRAMES} images")
    with output_folder(out) as folder:
        for index, rgb in enumerate(frames):
            write_image(folder / f"{index:02}.png", rgb[..., ::-1])


def _build(rgb: "Bytes", settings: "Config") -> None:
    from statistics import median

    from depth_perception.inference.loader import named_network
    from depth_perception.inference.timing import interleaved_s, overlapped_s

    network, notice = named_network(settings.model)
    if notice:
        console.console.print(f"warning: {notice}")
    height, width = rgb.shape[:2]
    engine = network.engine(height, width)
    run = network.outputs
    frame_s = median(interleaved_s([run], rgb, _TIMED_FRAMES)[0])
    rows, columns = engine.framing.network
    typer.echo(
        f"{network.name} on {network.backend}: {width}x{height} images at {columns}x{rows}, "
        f"{engine.verdict.deviation:.2%} from FP32, {1000 * frame_s:.1f} ms a frame"
    )
    if engine.idle.qsize() > 1:
        typer.echo(
            f"{1 / overlapped_s(run, rgb, 5 * _TIMED_FRAMES):.0f} frames a second, overlapped"
        )
    if engine.verdict.precision == "int8":
        typer.echo(f"To use it, set model.calibration to {settings.model.calibration}")
