"""Class sets as they are written down: the built-in ones, and a user's own."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AliasChoices, BeforeValidator, Field, ValidationError, model_validator

from depth_perception.config import describe, read_yaml
from depth_perception.config.section import Section
from depth_perception.errors import PerceptionError

NO_CLASS = "unlabelled"
MOST_CLASSES = 248  # With the geometric ones, as many as a voxel can tell apart
IDS = 1 << 16  # Higher bits number the instances.
_FOLDER = Path(__file__).with_name("class_sets")
BUILT_IN = tuple(sorted(path.stem for path in _FOLDER.glob("*.yaml") if path.stem != "kinds"))
_NO_CLASS = {"unlabeled", "void", "ignore", "ignored", "__ignore__"}


def _name(written: Any) -> Any:
    """`Mud` is mud, and every usual word for no class is one word."""
    if not isinstance(written, str):
        return written
    name = " ".join(normalize("NFKC", written).lower().split()).rstrip(".")
    return NO_CLASS if name in _NO_CLASS else name


def _by_id(ids: Any) -> Any:
    return dict(enumerate(ids)) if isinstance(ids, list) else ids


def _rgb(colour: Any) -> Any:
    if colour is None:
        raise ValueError("put a colour like '#80ff00' in quotes, as # begins a comment")
    return tuple(bytes.fromhex(colour.removeprefix("#"))) if isinstance(colour, str) else colour


Name = Annotated[str, BeforeValidator(_name), Field(min_length=1)]
Kinds = dict[Name, list[Name]]
_Level = Annotated[int, Field(ge=0, le=255)]
_Colour = Annotated[tuple[_Level, _Level, _Level], BeforeValidator(_rgb)]
_Ids = Annotated[dict[Annotated[int, Field(ge=0, lt=IDS)], Name], BeforeValidator(_by_id)]


class ClassFile(Section):
    ids: _Ids = Field(default_factory=dict)  # Several ids may share a name.
    colours: dict[Name, _Colour] = Field(  # In label images that are RGB
        default_factory=dict, validation_alias=AliasChoices("colours", "colors")
    )
    kinds: Kinds = Field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The classes, in the order of their least ids: the channels of a network."""
        names = [*(self.ids[number] for number in sorted(self.ids)), *self.colours]
        return tuple(name for name in dict.fromkeys(names) if name != NO_CLASS)

    @model_validator(mode="after")
    def _is_consistent(self) -> "ClassFile":
        if len(self.names) > MOST_CLASSES:
            raise ValueError(f"{len(self.names)} classes are more than the {MOST_CLASSES} allowed")
        if len(set(self.colours.values())) < len(self.colours):
            raise ValueError("two classes have the same colour")
        return self


def read_classes(source: str, folder: Path = Path()) -> ClassFile:
    """A built-in set by its name, or the file at a path that may be relative to `folder`."""
    if source.lower() in BUILT_IN:
        return _built_in(source.lower())
    path = folder / Path(source).expanduser()
    if not path.suffix and not path.is_file():
        raise PerceptionError(
            f"unknown class set '{source}'; give {', '.join(BUILT_IN)}, or a YAML file's path"
        )
    try:
        classes = ClassFile.model_validate(read_yaml(path))
        check_kinds(classes.kinds, classes.names)
    except ValidationError as error:
        raise PerceptionError(f"{path}: {describe(error)}") from None
    except ValueError as error:
        raise PerceptionError(f"{path}: {error}") from None
    if not classes.names and not classes.kinds:
        raise PerceptionError(f"{path} names no classes; write `ids: {{0: road, 1: mud}}`")
    return classes


def check_kinds(kinds: Kinds, names: tuple[str, ...]) -> None:
    """A misspelt name would quietly cost mud its cost."""
    children = {child for each in kinds.values() for child in each}
    built_in = {"sky", *parents({}), *parents({}).values()}
    for used, known in (
        (set(kinds), built_in | children | set(names)),
        (children if names else set(), built_in | set(kinds) | set(names)),
    ):
        for name in sorted(used - known):
            nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
            raise ValueError(f"kinds: there is no class '{name}'; the nearest is '{nearest}'")


def parents(kinds: Kinds) -> dict[str, str]:
    """What each name is a kind of: by these `kinds`, or else by the built-in ones."""
    both = (_built_in("kinds").kinds, kinds)
    return {kind: parent for each in both for parent in each for kind in each[parent]}


def lineage(name: str, parent_of: Mapping[str, str]) -> Iterator[str]:
    """The name, what it is a kind of, and so on."""
    seen = set()
    while name not in seen:
        seen.add(name)
        yield name
        name = parent_of.get(name, name)


@cache
def _built_in(name: str) -> ClassFile:
    return ClassFile.model_validate(read_yaml(_FOLDER / f"{name}.yaml"))
