"""What is known of a file before it is read."""

from typing import NamedTuple

from core.errors import UnreadableImageError

MAX_FILE_BYTES = 1 << 30  # a 200-megapixel uncompressed RGBA TIFF is 0.8 GB
TOO_BIG = "over the limit of 1 GB a file"


class Entry(NamedTuple):
    location: str
    size: int
    stamp: int
    """Differs once the file has changed. An object's comes from its ETag."""


def require_small(size: int) -> None:
    """Refuse a file that is too large to be held in memory."""
    if size > MAX_FILE_BYTES:
        raise UnreadableImageError(TOO_BIG)
