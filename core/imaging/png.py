"""What Pillow does not do for a PNG file: decode it quickly, report some chunks, and read past others."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import kornia_rs
import numpy as np
from PIL import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DEPTH = 24  # the offset of the bits for each sample


def decode(data: bytes, opened: Image.Image) -> Image.Image:
    """The pixels of an ordinary colour PNG, in half of Pillow's time, with the metadata that Pillow read.

    Any other file is left to Pillow: `opened` is returned as it is.
    """
    names = [name for name, _, _ in _chunks(data)]
    # Pillow reads the chunks that follow the pixels only when it decodes them.
    plain = b"acTL" not in names and names[-2:] == [b"IDAT", b"IEND"]
    if plain and opened.mode in ("RGB", "RGBA") and data[_DEPTH] == 8:
        with suppress(Exception):  # Pillow forgives some damage, and names the rest
            image = Image.fromarray(np.asarray(kornia_rs.image.Image.decode(data, opened.mode)))
            image.info = opened.info
            return image
    return opened


def header_chunk(data: bytes, wanted: bytes) -> bytes | None:
    """The content of a chunk that comes before the pixels."""
    for name, start, end in _chunks(data):
        if name == wanted:
            return data[start + 8 : end - 4]
        if name == b"IDAT":
            break
    return None


def with_chunks(data: bytes, keep: Callable[[bytes], bool]) -> bytes:
    """The file with only the chunks whose names pass the test."""
    view = memoryview(data)
    return b"".join([SIGNATURE, *(view[start:end] for name, start, end in _chunks(data) if keep(name))])


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    start = len(SIGNATURE)
    while (name := data[start + 4 : start + 8]).isalpha():
        end = start + 12 + int.from_bytes(data[start : start + 4])  # with its length, name and checksum
        yield name, start, end
        start = end
