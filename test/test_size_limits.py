"""Too much is refused by name, and before the memory for it is taken."""

import bz2
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import cv2
import lz4.frame
import numpy as np
import pytest
import zstandard
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer

from depth_perception.config import Config
from depth_perception.config.size_limits import MOST_UNPACKED_BYTES
from depth_perception.errors import PerceptionError
from depth_perception.geometry.camera import Camera
from depth_perception.messages import standard
from depth_perception.messages.typestore import make
from depth_perception.recordings.array_files import read_array
from depth_perception.recordings.datasets.shots import read_points_m
from depth_perception.recordings.storage.folder import Storage
from depth_perception.recordings.storage.unpacking import unpack
from depth_perception.sensors.clouds import decode_sweep
from depth_perception.sensors.images import decode_lens, decode_picture

HEAD = standard.header(1, "sensor")
PIECE = bytes(2**22)
PIECES = MOST_UNPACKED_BYTES // len(PIECE) + 1


@contextmanager
def refused(cause="the limit"):
    tracemalloc.start()
    try:
        with pytest.raises(PerceptionError, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def claiming(kind, side):
    """A small image whose header gives another size."""
    data = bytearray(cv2.imencode(kind, np.zeros((8, 8, 3), np.uint8))[1])
    if kind == ".png":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    return np.frombuffer(data, np.uint8)


@pytest.fixture(scope="module")
def zstd_bomb():
    """It does not state its size."""
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    return b"".join([*(packer.compress(PIECE) for _ in range(PIECES)), packer.flush()])


@pytest.mark.parametrize("side", [9000, 12_000, 30_000])
@pytest.mark.parametrize("kind", [".png", ".jpg"])
def test_an_images_header_is_enough(tmp_path, kind, side):
    with refused("64,000,000 pixels"):
        decode_picture(make("sensor_msgs/CompressedImage", HEAD, "", claiming(kind, side))).rgb()
    claiming(kind, side).tofile(tmp_path / f"big{kind}")
    with refused(f"big{kind}: .*64,000,000 pixels"):
        read_array(tmp_path / f"big{kind}")


def test_messages_that_claim_too_much_are_refused():
    image = standard.image(HEAD, np.zeros((2, 2), np.uint8), "mono8")
    cloud = standard.point_cloud(HEAD, standard.point_records(np.ones((2, 3))))
    with refused("100000x2; the limit"):
        decode_picture(replace(image, width=100_000)).rgb()
    with refused("CameraInfo's image is 50000x50000"):
        decode_lens(standard.camera_info(HEAD, Camera(50_000, 50_000, 1, 1, 1, 1)), rectified=False)
    with refused("4,000,000,000 points; the limit is 10,000,000"):
        decode_sweep(replace(cloud, width=4_000_000_000))


@pytest.mark.parametrize(
    "settings", [{"elevation.size_m": 200, "elevation.cell_m": 0.05}, {"occupancy.voxel_m": 0.05}]
)
def test_a_grid_that_is_too_large_is_refused_with_the_settings(settings):
    with refused(r"size_m.* make [\d,]+ \w+; the limit"):
        Config().updated(settings)


def test_the_largest_real_uses_are_within_the_limits():
    wide = Config().updated({"elevation.size_m": 200, "occupancy.size_m": 200})
    assert wide.elevation.size_m / wide.elevation.cell_m == 2000
    info = standard.camera_info(HEAD, Camera(7680, 4320, 4e3, 4e3, 3840, 2160))
    assert decode_lens(info, rectified=False).raw.width == 7680
    assert unpack("lz4", lz4.frame.compress(PIECE) * 10) == PIECE * 10


def test_an_mcap_chunk_that_understates_its_size_is_refused(tmp_path, monkeypatch, zstd_bomb):
    packer = SimpleNamespace(compress=lambda *_: zstd_bomb, ZstdCompressor=lambda: packer)
    monkeypatch.setattr("mcap.writer.zstandard", packer)
    writer = McapWriter(str(tmp_path / "bomb.mcap"))
    writer.start()
    writer.add_message(writer.register_channel("/a", "cdr", 0), 1, b"", 1)
    writer.finish()
    with refused("bomb.mcap: a chunk unpacks to more than the limit of 512 MiB"):
        list(Storage(tmp_path).messages(["/a"]))


@pytest.mark.parametrize(("name", "pack"), [("LZ4", lz4.frame.compress), ("BZ2", bz2.compress)])
def test_a_ros1_chunk_is_refused(tmp_path, name, pack):
    writer = Ros1Writer(tmp_path / "bomb.bag")
    writer.set_compression(Ros1Writer.CompressionFormat[name])
    writer.compressor = lambda _: pack(PIECE) * PIECES
    with writer:
        writer.write(writer.add_connection("/a", "a/msg/A", msgdef="int8 a", md5sum="0"), 1, b"\0")
    with refused("bomb.bag: a chunk unpacks"):
        list(Storage(tmp_path).messages(["/a"]))


def test_a_compressed_message_is_refused(mine_bag, zstd_bomb):
    with refused("the message unpacks"):
        Storage(mine_bag).deserialize("/lidar/points", zstd_bomb)


def test_a_compressed_file_is_refused_by_its_header(tmp_path):
    packer = zstandard.ZstdCompressor().compressobj(size=2**40)
    (tmp_path / "a.mcap.zstd").write_bytes(packer.compress(PIECE))
    with refused("a.mcap.zstd .* unpacks to more than the limit"):
        Storage(tmp_path)


def test_data_set_files_are_refused(tmp_path):
    with (tmp_path / "sweep.bin").open("wb") as sparse:
        sparse.truncate(2**28)
    with refused("sweep.bin: .* points; the limit"):
        read_points_m(tmp_path / "sweep.bin")

    with (tmp_path / "depth.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (30_000, 30_000)}
        np.lib.format.write_array_header_1_0(file, header)
    with refused("cannot read .*depth.npy"):
        read_array(tmp_path / "depth.npy")

    with zipfile.ZipFile(tmp_path / "depth.npz", "w") as archive:
        archive.write(tmp_path / "depth.npy", "depth.npy")
        archive.filelist[0].file_size = 2**31 - 1
    with refused("depth.npz: it unpacks"):
        read_array(tmp_path / "depth.npz")
