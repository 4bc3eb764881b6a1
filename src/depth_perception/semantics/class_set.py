"""What class ids mean, and the classes in which two sets meet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from depth_perception.arrays import Bytes, Integers, Mask
from depth_perception.config import AUTO
from depth_perception.errors import PerceptionError
from depth_perception.semantics.class_file import (
    IDS,
    MOST_CLASSES,
    NO_CLASS,
    ClassFile,
    Kinds,
    lineage,
    parents,
)
from depth_perception.semantics.class_file import read_classes as read_classes
from depth_perception.semantics.classes import UNLABELLED

SKY, DRIVABLE, ROUGH, MUD, WATER = "sky", "drivable ground", "rough ground", "mud", "water"
GROUNDS = (DRIVABLE, ROUGH, MUD, WATER)
THINGS = ("vegetation", "vehicle", "person", "building", "obstacle")
COMMON = (SKY, *GROUNDS, *THINGS)
GEOMETRIC = (NO_CLASS, "ground", "obstacle")  # Of returns that nobody has labelled
SEMANTICKITTI = "semantickitti"


def merged(
    names: Sequence[str], into: Sequence[str], parent_of: Mapping[str, str] | None = None
) -> Bytes:
    """A (256,) table from indices into `names` to indices into `into`, or to UNLABELLED."""
    table, parent_of = np.full(256, UNLABELLED, np.uint8), parent_of or parents({})
    for index, name in enumerate(names):
        found = (into.index(kind) for kind in lineage(name, parent_of) if kind in into)
        table[index] = next(found, UNLABELLED)
    return table


@dataclass(frozen=True)
class Legend:
    """A segmenter's classes by label, and the one of COMMON that each is a kind of, or ""."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]

    @classmethod
    def of(cls, names: Sequence[str], kinds: Kinds | None = None) -> "Legend":
        table = merged(names, COMMON, parents(kinds or {}))[: len(names)]
        return cls(tuple(names), tuple("" if n == UNLABELLED else COMMON[n] for n in table))

    def any_of(self, *kinds: str) -> Mask:
        """A (256,) table: whether a label is of one of these kinds."""
        table = np.zeros(256, bool)
        table[: len(self.kinds)] = [kind in kinds for kind in self.kinds]
        return table


class ClassSet:
    """`auto` knows SemanticKITTI's ids when it meets them, and calls others by their numbers."""

    def __init__(self, source: str) -> None:
        written = ClassFile() if source == AUTO else read_classes(source)
        self._parents = parents(written.kinds)
        self.names: tuple[str, ...] = (NO_CLASS,)
        self.unnamed: list[int] = []
        self._index = np.zeros(IDS, np.uint8)
        self._known = np.arange(IDS) == 0
        self._may_guess = source == AUTO
        self._name({UNLABELLED: NO_CLASS, **written.ids} if written.ids else {})

    def indices(self, ids: Integers) -> Bytes:
        """Into `names`, which grows with every id that is new."""
        ids = ids.astype(np.int64) % IDS
        if new := np.unique(ids[~self._known[ids]]).tolist():
            kitti = read_classes(SEMANTICKITTI).ids
            if self._may_guess and set(new) <= set(kitti) and max(new) >= 40:
                self._name(kitti)
            else:
                self.unnamed += new
                self._name({number: f"id {number}" for number in new})
            self._may_guess = False
        return self._index[ids]

    def merged(self, into: Sequence[str]) -> Bytes:
        return merged(self.names, into, self._parents)

    def learn(self, legend: Legend) -> None:
        """Take a segmenter's word for what its own classes are a kind of."""
        for name, kind in zip(legend.names, legend.kinds, strict=True):
            if kind and kind != name:
                self._parents.setdefault(name, kind)

    def common(
        self, true: Collection[str], predicted: Collection[str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """For each side, the class that its names are scored as. Those with none are left out."""
        possible = {kind for name in predicted for kind in self.lineage(name)}
        of_true = self._finest(true, possible)
        return of_true, self._finest(predicted, set(of_true.values()))

    def lineage(self, name: str) -> Iterator[str]:
        return lineage(name, self._parents)

    def _finest(self, names: Collection[str], among: set[str]) -> dict[str, str]:
        kinds = {name: [k for k in self.lineage(name) if k in among] for name in names}
        return {name: found[0] for name, found in kinds.items() if found and name != NO_CLASS}

    def _name(self, ids: dict[int, str]) -> None:
        self.names = tuple(dict.fromkeys([*self.names, *ids.values()]))
        if len(self.names) > MOST_CLASSES + 1:
            raise PerceptionError(
                f"the labels hold over {MOST_CLASSES} classes; merge them with evaluation.classes"
            )
        for number, name in ids.items():
            self._index[number], self._known[number] = self.names.index(name), True
