"""Which files of a folder are images, which are their labels, and which are held out."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from depth_perception.errors import PerceptionError
from depth_perception.recordings.array_files import IMAGE_SUFFIXES, listed

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_LABEL = r"labels?|labelids|masks?|ann|annots?|annotations?|gt|gtfine|seg|segmentation(?:class)?"
_IMAGE = r"images?|imgs?|rgb|photos?|jpegimages|leftimg8bit"
_FORM = r"ids?|colou?r|dir"
# Beside the labels, tools also write instances and overlays.
_OTHER = r"instanceids|instances?|segmentationobject\w*|\w*visuali[sz]ations?|overlays?"
_SPLITS = {VALIDATION: {"val", "valid", "validation"}, TEST: {"test", "testing"}}
_LABEL_ENDING = re.compile(rf"(?:[-_. ](?:{_LABEL}|l))+(?:[-_. ](?:{_FORM}))?$")
_IMAGE_ENDING = re.compile(rf"[-_. ](?:{_IMAGE}|jpe?g|png)$")
_LAYOUT = "put images in images/, and a PNG of the same name for each in labels/"


@dataclass(frozen=True)
class Pair:
    image: Path
    labels: Path
    split: str


@dataclass(frozen=True)
class _File:
    path: Path
    name: str  # What an image and its labels have in common
    place: tuple[str, ...]  # The same, of their folders
    words: frozenset[str]
    is_label: bool

    @classmethod
    def of(cls, path: Path, root: Path) -> "_File":
        folders = re.sub(r"(train|val|test)annot", r"\1 annot", str(path.parent.relative_to(root)))
        words, stem = re.findall(r"[^\W_]+", folders.lower()), path.stem.lower()
        place = tuple(w for w in words if not re.fullmatch(f"{_LABEL}|{_IMAGE}|{_FORM}", w))
        roles = [word for word in words if re.fullmatch(f"{_LABEL}|{_IMAGE}", word)]
        # The innermost folder that says so decides, and then the file's own name.
        is_label = bool(re.fullmatch(_LABEL, roles[-1]) if roles else _LABEL_ENDING.search(stem))
        name = _IMAGE_ENDING.sub("", _LABEL_ENDING.sub("", stem) if is_label or roles else stem)
        return cls(path, name, place, frozenset([*words, re.split(r"[-_. ]", stem)[-1]]), is_label)

    @property
    def split(self) -> str:
        return next((name for name, words in _SPLITS.items() if words & set(self.place)), TRAIN)


def find_pairs(folder: Path) -> tuple[list[Pair], list[Path]]:
    """The labelled images in the order of their paths, and the images that have no labels."""
    if not folder.is_dir():
        raise PerceptionError(f"{folder} is not a folder")
    files = [_File.of(path, folder) for path in _walk(folder)]
    by_name: dict[str, list[_File]] = defaultdict(list)
    for file in files:
        if not any(re.fullmatch(_OTHER, word) for word in file.words):
            by_name[file.name].append(file)
    if not by_name:
        raise PerceptionError(f"{folder} holds no images; {_LAYOUT}")
    pairs, unlabelled, orphans = [], [], []
    for namesakes in by_name.values():
        labels = [file for file in namesakes if _is_label(file, namesakes)]
        images = [file for file in namesakes if file not in labels]
        orphans += [] if images else [file.path for file in labels]
        for image in images:
            if found := _labels_of(image, images, labels):
                pairs.append(Pair(image.path, found.path, image.split))
            else:
                unlabelled.append(image.path)
    if not pairs:
        missing = "the name of an image" if orphans else "labels"
        raise PerceptionError(f"no file in {folder} is known to have {missing}; {_LAYOUT}")
    if orphans:
        raise PerceptionError(f"there is no image for the labels {some(orphans)}")
    return sorted(pairs, key=lambda pair: pair.image), unlabelled


def some(things: list[Path] | list[str]) -> str:
    more = f" and {len(things) - 3} more" if things[3:] else ""
    return ", ".join(map(str, things[:3])) + more


def _walk(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise PerceptionError(f"cannot read {error.filename}: {error.strerror}")

    files, seen = [], set()
    for parent, children, _ in os.walk(folder, onerror=refuse, followlinks=True):
        again = Path(parent).resolve() in seen
        seen.add(Path(parent).resolve())
        children[:] = sorted(c for c in children if not again and not c.startswith((".", "__")))
        files += [] if again else listed(Path(parent), IMAGE_SUFFIXES)
    return files


def _is_label(file: _File, namesakes: list[_File]) -> bool:
    """With nothing else to go by, a PNG is the labels of the JPEG of its name."""
    if any(other.is_label for other in namesakes):
        return file.is_label
    return not _is_jpeg(file) and any(map(_is_jpeg, namesakes))


def _labels_of(image: _File, images: list[_File], labels: list[_File]) -> _File | None:
    beside = [file for file in labels if file.place == image.place]
    found = beside if beside or images[1:] else labels
    found = [file for file in found if not file.words & {"color", "colour"}] or found
    twins = [file.path for file in images if file.place == image.place]
    if found[1:] or (found and twins[1:]):
        paths = [file.path for file in found] if found[1:] else twins
        raise PerceptionError(f"{some(paths)} are of the same image; keep one")
    if found and _is_jpeg(found[0]):
        raise PerceptionError(f"{found[0].path} is a JPEG, which blurs labels; save them as PNG")
    return found[0] if found else None


def _is_jpeg(file: _File) -> bool:
    return file.path.suffix.lower() in {".jpg", ".jpeg"}
