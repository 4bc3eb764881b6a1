"""Model cards: all that has to be known to run a network for depth, for labels, or for both."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, PositiveFloat, ValidationError, ValidationInfo, model_validator

from depth_perception.config import AUTO, NONE, describe, read_yaml
from depth_perception.config.section import Section
from depth_perception.errors import PerceptionError
from depth_perception.files import check_format
from depth_perception.semantics.class_file import (
    MOST_CLASSES,
    Kinds,
    Name,
    check_kinds,
    read_classes,
)
from depth_perception.semantics.class_set import Legend

FORMAT = 1
DEFAULT_MODEL = "depth-anything-v2-small"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
CATALOGUE = {path.stem: path for path in sorted(Path(__file__).with_name("cards").glob("*.yaml"))}

_CARD = "card.yaml"
_Side = Annotated[int, Field(ge=16, le=4096)]


class Source(Section):
    """A transformers model or an ONNX file, on the Hugging Face Hub or on disk."""

    hub: str | None = Field(None, pattern=r"^[\w.-]+/[\w.-]+$")
    file: str | None = Field(None, pattern=r"\.onnx$")
    revision: str = "main"
    path: Path | None = None

    @model_validator(mode="after")
    def _is_one_place(self) -> "Source":
        if (self.hub is None) == (self.path is None) or (self.file and not self.hub):
            raise ValueError("give either `path`, or `hub` with an optional `file`")
        return self

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix.lower() == ".onnx" if self.path else self.file is not None

    @property
    def files(self) -> list[str]:
        """The only files that are ever fetched or read: no pickles and no code."""
        return [self.file] if self.file else ["config.json", "model.safetensors"]


class Size(Section):
    """The network's input. Under `aspect` the sides only set how many pixels it has."""

    rule: Literal["aspect", "stretch", "letterbox"]
    width: _Side
    height: _Side
    multiple: int = Field(1, ge=1, le=256)


class Normalisation(Section):
    """The network takes (rgb - mean) / std, where rgb runs from 0 to `white`."""

    white: PositiveFloat = 1.0
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)


class Sky(Section):
    """Sky is where an output, by default the depth itself, is beyond a threshold."""

    output_name: str | None = None
    above: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _has_one_threshold(self) -> "Sky":
        if (self.above is None) == (self.below is None):
            raise ValueError("give either `above` or `below`")
        return self


class Labels(Section):
    """An output of (1, classes, h, w) logits. A card may name a class set in place of the list."""

    output_name: str | None = None
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MOST_CLASSES)
    kinds: Kinds = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_class_set(cls, fields: Any, info: ValidationInfo) -> Any:
        if not isinstance(fields, dict) or not isinstance(fields.get("classes"), str):
            return fields
        classes = read_classes(fields["classes"], info.context or Path())
        own = fields.get("kinds", {})
        kinds = classes.kinds | own if isinstance(own, dict) else own
        return fields | {"classes": classes.names, "kinds": kinds}

    @model_validator(mode="after")
    def _has_known_kinds(self) -> "Labels":
        check_kinds(self.kinds, self.classes)
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return self.classes

    @property
    def legend(self) -> Legend:
        return Legend.of(self.classes, self.kinds)


class Card(Section):
    name: str = Field(min_length=1)
    source: Source
    output: Literal["disparity", "relative_depth", "metric", "canonical", "labels"]
    output_name: str | None = None
    canonical_focal_px: PositiveFloat | None = None
    size: Size
    normalisation: Normalisation = Normalisation()
    sky: Sky | None = None
    labels: Labels | None = None
    licence: str = "not stated"
    run_with_real_weights: bool = False

    @property
    def gives_depth(self) -> bool:
        return self.output != "labels"

    def check_channels(self, count: int) -> None:
        """`count` is that of the network's logits."""
        if self.labels and count != len(self.labels.classes):
            raise PerceptionError(
                f"{self.name} tells {count} classes apart, but its card's `labels.classes` names "
                f"{len(self.labels.classes)}"
            )

    @model_validator(mode="after")
    def _is_consistent(self) -> "Card":
        if (self.output == "canonical") != (self.canonical_focal_px is not None):
            raise ValueError("`output: canonical` and `canonical_focal_px` go together")
        if not self.source.is_onnx and any(
            it and it.output_name for it in (self, self.sky, self.labels)
        ):
            raise ValueError("only an ONNX file has an `output_name`")
        if not self.gives_depth and (self.sky or not self.labels):
            raise ValueError("`output: labels` needs `labels: {classes: ...}`, and takes no `sky`")
        if self.gives_depth and self.labels and not self.labels.output_name:
            raise ValueError("beside depth, `labels` needs an `output_name`")
        return self


def find_card(name: str) -> Card:
    """The card for `auto`, a name in the catalogue, or a path."""
    if path := CATALOGUE.get(DEFAULT_MODEL if name == AUTO else name):
        return _read_card(path)
    path = Path(name)
    if path.suffix.lower() in {".yaml", ".yml"}:
        return _read_card(path)
    if (path.expanduser() / _CARD).is_file():
        return _read_card(path / _CARD)
    if path.suffix.lower() == ".onnx":
        raise PerceptionError(f"{name} needs a model card that points to it; see docs/models.md")
    hint = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, CATALOGUE, n=1))
    raise PerceptionError(
        f"unknown model '{name}'{hint}; give {', '.join([AUTO, NONE, *CATALOGUE])}, "
        "or the path of a .yaml model card"
    )


def write_card(card: Card, folder: Path) -> Path:
    fields = {"format": FORMAT} | card.model_dump(mode="json", exclude_defaults=True)
    text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)
    (folder / _CARD).write_text(text, encoding="utf-8")
    return folder / _CARD


def _read_card(path: Path) -> Card:
    name = path.expanduser().resolve().parent.name if path.name == _CARD else ""
    fields = {"name": name or path.stem, **read_yaml(path)}
    check_format(path, fields.pop("format", 1), FORMAT)
    try:
        card = Card.model_validate(fields, context=path.expanduser().parent)
    except ValidationError as error:
        # A misspelt key also leaves one missing, but the misspelling is the cause.
        keys = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
        fault = f"unknown key '{'.'.join(map(str, keys[0]))}'" if keys else describe(error)
        raise PerceptionError(f"model card {path}: {fault}") from None
    if card.source.path is None:
        return card
    weights = (path.expanduser().parent / card.source.path.expanduser()).absolute()
    if not card.source.is_onnx and weights.is_file():
        raise PerceptionError(
            f"model card {path}: {weights.name} is neither an .onnx file nor a folder with "
            "safetensors; other formats can run code when loaded"
        )
    for needed in [weights] if card.source.is_onnx else [weights / f for f in card.source.files]:
        if not needed.is_file():
            raise PerceptionError(f"model card {path}: there is no file {needed}")
    return card.model_copy(update={"source": Source(path=weights)})
