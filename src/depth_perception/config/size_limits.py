"""The most that an input or a setting may ask for. Each is checked before the memory is taken."""

from depth_perception.errors import BadMessageError

MOST_IMAGE_SIDE = 16_384
MOST_IMAGE_PIXELS = 64_000_000  # An 8K image has 33 million.
MOST_POINTS = 10_000_000  # In one cloud. A 128-beam sweep has a quarter of a million.
MOST_CELLS = 2048**2  # Of the elevation grid: ten times the default.
MOST_VOXELS = 128_000_000  # Fifteen times the default.
MOST_UNPACKED_BYTES = 2**29  # Of one message, one chunk of a bag, or one array in a file.
MOST_FILE_RATIO = 200  # A compressed bag file may unpack, on disk, to this many times its size.


class TooLargeError(BadMessageError):
    """One of these limits is exceeded."""


def check_image(width: int, height: int, what: str = "the image") -> None:
    if max(width, height) > MOST_IMAGE_SIDE or width * height > MOST_IMAGE_PIXELS:
        raise TooLargeError(
            f"{what} is {width}x{height}; the limit is {MOST_IMAGE_PIXELS:,} pixels, "
            f"and {MOST_IMAGE_SIDE:,} to a side"
        )


def check_points(count: int) -> None:
    if count > MOST_POINTS:
        raise TooLargeError(f"the cloud has {count:,} points; the limit is {MOST_POINTS:,}")


def check_unpacked(size: int, what: str, most: int = MOST_UNPACKED_BYTES) -> None:
    """`size` is in bytes."""
    if size > most:
        raise TooLargeError(f"{what} unpacks to more than the limit of {most // 2**20:,} MiB")
