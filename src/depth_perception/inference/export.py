"""A card's network as an FP32 ONNX file, made once for all cameras and machines."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from depth_perception.errors import PerceptionError
from depth_perception.inference import hub
from depth_perception.inference.cache import QUICK_BYTES, Entry, digest, remembered
from depth_perception.inference.card import Card, Source, write_card
from depth_perception.inference.child import in_child
from depth_perception.inference.framing import Framing

_FILE = "model.onnx"
# Raise it when `networks` exports something different.
_VERSION = 2


def is_exported(card: Card) -> bool:
    """Whether the ONNX file is at hand, with no need of torch or the internet."""
    return bool(hub.downloaded(card.source)) if card.source.is_onnx else _entry(card).exists()


def can_export() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def require_torch(card: Card) -> None:
    if not can_export():
        raise PerceptionError(
            f"{card.name} needs torch and transformers: install this package's [models] extra, "
            f"or run `depth-perception build {card.name} --export DIR` on a machine that has "
            "them, copy DIR here and give its card as the model"
        )


def exported(card: Card) -> tuple[Path, str]:
    """The ONNX file and a digest of its weights."""
    if card.source.is_onnx:
        path = hub.fetch(card.source, card.name)
        return path, digest(*_onnx_files(path))

    def fill(folder: Path) -> None:
        require_torch(card)
        weights = hub.fetch(card.source, card.name)
        in_child(f"exporting {card.name} to ONNX", write_onnx, card, weights, folder / _FILE)

    entry = _entry(card)
    return entry.folder / _FILE, entry.get(fill)


def local_weights(card: Card) -> list[Path]:
    """The files that hold its network, unless that comes from the Hub."""
    if (path := card.source.path) is None:
        return []
    return _onnx_files(path) if card.source.is_onnx else [path / f for f in card.source.files]


def export_portable(card: Card, folder: Path) -> str:
    """Write the ONNX file and a card for it; returns the card's file name."""
    path, _ = exported(card)
    for file in _onnx_files(path):
        target = folder / file.relative_to(path.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    portable = card.model_copy(update={"source": Source(path=Path(path.name))})
    return write_card(portable, folder).name


def write_onnx(card: Card, weights: Path, path: Path) -> None:
    from depth_perception.networks.export import export_onnx
    from depth_perception.networks.pretrained import load_pretrained, load_segmenter

    shape = Framing.of(card.size, card.size.height, card.size.width).network
    free_sides = card.size.rule == "aspect"
    if not card.gives_depth:
        network = load_segmenter(weights, attention="eager")
        export_onnx(network, path, shape, free_sides=free_sides, outputs=("logits",))
        return
    network = load_pretrained(weights, None if free_sides else shape, attention="eager")
    export_onnx(network, path, shape, free_sides=free_sides)


def _entry(card: Card) -> Entry:
    source = card.source
    weights = digest(*local_weights(card)) if source.path else f"{source.hub}@{source.revision}"
    sides = "free" if card.size.rule == "aspect" else [card.size.height, card.size.width]
    # Named after the weights, so that a changed copy of a card shares the export.
    label = Path(source.hub or str(source.path)).name
    return Entry("exports", label, {"weights": weights, "sides": sides, "version": _VERSION})


def _onnx_files(path: Path) -> list[Path]:
    """An ONNX file and the files beside it that hold its weights."""

    def read() -> list[str]:
        if path.stat().st_size < QUICK_BYTES:
            return _external_names(path)
        return in_child(f"reading {path.name}", _external_names, path)

    return [path, *(path.parent / name for name in remembered("external", [path], read))]


def _external_names(path: Path) -> list[str]:
    from depth_perception.inference.graph import external_files

    return [str(file.relative_to(path.parent)) for file in external_files(path)]
