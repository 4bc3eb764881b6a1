"""Whatever can be scored: a bag, a data set's folder, or the labels of a bag."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.recordings.datasets.dataset import Dataset, find_dataset
from depth_perception.recordings.labels import MANIFEST, Labels
from depth_perception.recordings.reader import Bag, Record
from depth_perception.recordings.storage.folder import bag_files, bags_below
from depth_perception.sensors.problems import Problems

Source = Bag | Dataset


@contextmanager
def open_source(path: Path, config: Config) -> Iterator[tuple[Source, Config]]:
    """A folder of labels opens as its bag, with settings that name the labels as its truth."""
    path = path.expanduser()
    if (path / MANIFEST).is_file():
        bag = Labels(path).bag
        if not bag.exists():
            raise PerceptionError(
                f"{path} labels {bag}, which has gone; give that bag, and the labels as --truth"
            )
        path, config = bag, config.updated({"evaluation.truth": str(path)})
    is_bag = not path.is_dir() or bool(bag_files(path))
    if not is_bag and (dataset := find_dataset(path, config)):
        yield dataset, config
    else:
        with Bag(path, config) as opened:
            yield opened, config


def recordings_in(path: Path, config: Config) -> list[Path]:
    """The bags below a folder that is no source itself; else that path alone."""
    folder = path.expanduser()
    if not folder.is_dir() or (folder / MANIFEST).is_file():
        return [path]
    bags = list(bags_below(folder))
    if bags in ([], [folder]) or find_dataset(folder, config):
        return [path]
    return [path / bag.relative_to(folder) for bag in bags]


def read_for(path: Path, config: Config) -> list[Path]:
    """The files and folders that an input stands for."""
    path = path.expanduser().resolve()
    paths = [path.parent if path.name == "metadata.yaml" else path]
    with suppress(PerceptionError, OSError):  # Opening it will name the cause.
        if (path / MANIFEST).is_file():
            return paths + read_for(Labels(path).bag, config)
        if path.is_dir() and not bag_files(path) and (found := find_dataset(path, config)):
            paths += sorted({each for clip, _ in found.shots.values() for each in clip.reads})
    return paths


def played(source: Source, problems: Problems) -> Iterator[Record | None]:
    """Every record, and None wherever a recording ends."""
    yield from source.records(problems)
    yield None
