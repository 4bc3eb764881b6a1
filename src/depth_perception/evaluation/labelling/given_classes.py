"""The classes that come with a recording: in its clouds, or in files beside it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from depth_perception.arrays import Bytes, Integers
from depth_perception.config import EvaluationConfig
from depth_perception.errors import PerceptionError
from depth_perception.evaluation.sources import Source
from depth_perception.evaluation.truth import HIDDEN_WITHIN_RAD
from depth_perception.geometry.projection import project, visible
from depth_perception.messages import standard
from depth_perception.recordings.array_files import read_image, reading
from depth_perception.recordings.datasets.dataset import Dataset
from depth_perception.recordings.frame_files import FrameFiles, only, stamp_names
from depth_perception.recordings.reader import Record
from depth_perception.semantics.class_set import ClassSet
from depth_perception.sensors import headers
from depth_perception.sensors.clouds import Sweep, decode_sweep, point_records
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.images import Picture
from depth_perception.sensors.topics import Sample

_CLOUD = "sensor_msgs/msg/PointCloud2"
_REMEMBERED = 500


@dataclass(frozen=True)
class LabelledSweep(Sweep):
    classes: Bytes | None = None  # (N,) indices into a ClassSet's names


class GivenClasses:
    def __init__(self, source: Source, config: EvaluationConfig) -> None:
        self.set = ClassSet(config.classes)
        self._source, self._folder = source, Path(config.class_files).expanduser()
        self._files = FrameFiles(self._folder, (".png", ".label")) if config.class_files else None
        if self._files and not isinstance(source, Dataset):
            self._files.check_numbers(source.count("image"))
        self._counts = {"image": 0, "lidar": 0}
        self._numbers: dict[int, int] = {}  # Of the latest images, by stamp
        self._image_offset_ns = 0
        self._matched = False

    def samples(self, record: Record) -> list[Sample]:
        """The record's own, a sweep with its classes. Every record must pass through here."""
        role = record.input.role
        if role not in self._counts:
            return record.samples
        number, self._counts[role] = self._counts[role], self._counts[role] + 1
        match record.samples:
            case [Picture() as picture, *_]:  # A lens from a file comes with each image.
                self._numbers[picture.stamp_ns] = number
                self._image_offset_ns = picture.stamp_ns - headers.stamp_ns(picture.message.header)
                if len(self._numbers) > _REMEMBERED:
                    del self._numbers[next(iter(self._numbers))]
            case [Sweep() as sweep] if record.input.type == _CLOUD and len(sweep.points_m):
                if (ids := self._point_ids(record, number)) is not None and ids.any():
                    return [LabelledSweep(**vars(sweep), classes=self.set.indices(ids))]
        return record.samples

    def image_number(self, stamp_ns: int) -> int:
        """Counted from 0, in the order of the recording."""
        return self._numbers.get(stamp_ns, -1)

    def image_names(self, stamp_ns: int) -> tuple[str, ...]:
        """What the file of a recent image may be called. The first holds for any image."""
        return self._names(stamp_ns - self._image_offset_ns, self.image_number(stamp_ns))

    def _names(self, stamp_ns: int, number: int) -> tuple[str, ...]:
        """`stamp_ns` is as it was recorded, without the sensor's time offset."""
        if isinstance(self._source, Dataset) and stamp_ns in self._source.shots:
            return self._source.names(stamp_ns)
        return stamp_names(stamp_ns, number)

    def of_pixels(self, frame: Frame) -> Bytes | None:
        """Over the rectified image, at the size of the file."""
        if not (path := self._file(self.image_names(frame.picture.stamp_ns), ".png")):
            return None
        ids, lens = read_image(path), frame.lens
        with reading(path), Image.open(path) as image:
            # A grey palette shows the ids, and may have been renumbered; a coloured one hides them.
            if image.mode == "P" and ids.ndim == 3 and np.ptp(ids[..., :3], axis=2).any():
                ids = np.asarray(image)
        classes = self.set.indices(ids[..., 2] if ids.ndim == 3 else ids)
        if lens.raw == lens.ideal and not lens.distortion:
            return classes
        # Rectifying blends neighbours. Only pixels amid their own class survive that.
        window = np.ones((3, 3), np.uint8)
        amid = cv2.erode(classes, window) == cv2.dilate(classes, window)
        both = lens.rectify(np.dstack([classes, amid * np.uint8(255)]), classes.size).rgb
        return np.where(both[..., 1] == 255, both[..., 0], np.uint8(0))

    def of_points(self, frame: Frame) -> Bytes | None:
        """Of the frame's sweep: its own, or else those of the pixels that it falls on."""
        sweep = frame.lidar.sweep if frame.lidar else None
        if isinstance(sweep, LabelledSweep):
            return sweep.classes
        if sweep is None or (pixels := self.of_pixels(frame)) is None:
            return None
        camera = frame.lens.ideal.resized(*pixels.shape[::-1])
        points = project(frame.lidar_points_m(), camera)
        points = points.select(visible(points, camera, HIDDEN_WITHIN_RAD))
        classes = np.zeros(len(sweep.points_m), np.uint8)
        classes[points.index] = pixels[points.row, points.column]
        return classes

    def problems(self) -> list[str]:
        if self._files is not None and not self._matched:
            raise PerceptionError(
                f"no file in {self._folder} is named by the stamp or number of an image or sweep"
            )
        ids = ", ".join(map(str, sorted(self.set.unnamed)))
        return [f"class ids {ids} have no names; set evaluation.classes"] if ids else []

    def _file(self, names: tuple[str, ...], suffix: str) -> Path | None:
        found = self._files.find(names) if self._files else []
        path = only([path for path in found if path.suffix.lower() == suffix])
        self._matched |= path is not None
        return path

    def _point_ids(self, record: Record, number: int) -> Integers | None:
        cloud = self._source.message(record)
        records = point_records(cloud)
        if path := self._file(self._names(headers.stamp_ns(cloud.header), number), ".label"):
            with reading(path):
                ids = np.fromfile(path, "<u4")
            if len(ids) != len(records):
                raise PerceptionError(f"{path} has {len(ids)} ids for {len(records)} points")
        elif "label" in (records.dtype.names or ()):
            ids = records["label"].astype(np.uint32)
        else:
            return None
        # Passed off as rings, the ids lose the same misses that the points have lost.
        points_m = np.stack([records[axis] for axis in "xyz"], axis=1)
        as_rings = standard.point_records(points_m, ring=ids)
        return decode_sweep(standard.point_cloud(standard.header(0, ""), as_rings)).ring
