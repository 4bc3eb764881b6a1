"""Decompression that stops at a limit, whatever size the data claims for itself."""

import bz2
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
import zstandard

from depth_perception.config.size_limits import (
    MOST_FILE_RATIO,
    MOST_UNPACKED_BYTES,
    check_unpacked,
)

_BLOCK_BYTES = 2**20
_UNCOUNTED_BYTES = 2**25
_READERS: dict[str, Callable[[BinaryIO], Any]] = {
    "zstd": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed),
    "lz4": lz4.frame.LZ4FrameFile,
    "bz2": bz2.BZ2File,
}


def unpack(compression: str, packed: bytes, what: str = "a chunk") -> bytes:
    """What is unusually large is first only counted, so that a refusal takes no memory."""
    if compression in ("", "none"):
        return packed
    kept, size = [], 0
    for block in _blocks(compression, BytesIO(packed)):
        size += len(block)
        check_unpacked(size, what)
        if size <= _UNCOUNTED_BYTES:
            kept.append(block)
    return b"".join(kept if size <= _UNCOUNTED_BYTES else _blocks(compression, BytesIO(packed)))


def unpack_file(source: Path, target: Path) -> None:
    """Of zstd."""
    most = max(MOST_UNPACKED_BYTES, MOST_FILE_RATIO * source.stat().st_size)
    with source.open("rb") as packed, target.open("wb") as unpacked:
        check_unpacked(zstandard.frame_content_size(packed.read(18)), "it", most)
        packed.seek(0)
        for block in _blocks("zstd", packed):
            check_unpacked(unpacked.tell() + len(block), "it", most)
            unpacked.write(block)


def _blocks(compression: str, packed: BinaryIO) -> Iterator[bytes]:
    if compression not in _READERS:
        raise ValueError(f"its compression is '{compression}'")
    reader = _READERS[compression](packed)
    while block := reader.read(_BLOCK_BYTES):
        yield block
