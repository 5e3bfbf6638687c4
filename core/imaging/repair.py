"""Copies of a file that a decoder refused, for where the fault is not in its pixels."""

import io
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image

from core.imaging import png
from core.imaging.hashes import pixel_hash

JPEG_START, JPEG_END, SCAN_START = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
READ_AHEAD = 16  # bytes: libjpeg fills a 64-bit buffer, whether or not it needs those bits
_PNG_TEXT = b"tEXt", b"zTXt", b"iTXt"
_JPEG_METADATA = set(range(0xE1, 0xF0)) - {0xEE}  # APP0 and APP14 say how the colours are coded


def repaired_copies(data: bytes) -> Iterator[bytes]:
    """The copies to try, beginning with the one that keeps most of the metadata."""
    if data.startswith(png.SIGNATURE):
        yield png.with_chunks(data, lambda name: name not in _PNG_TEXT)
        yield png.with_chunks(data, lambda name: name[:1].isupper() or name == b"tRNS")
    elif data.startswith(JPEG_START):
        yield from _with_end_marker(data)
        yield _without_metadata(data)


def _with_end_marker(data: bytes) -> Iterator[bytes]:
    """A JPEG that lacks only its end marker gives the same pixels whatever bytes follow it."""
    data = data.removesuffix(b"\xff")
    with suppress(Exception):  # decoders raise many types on damaged input
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        progressive = image.info.get("progressive")
        if progressive and _final_scans(data) < len(image.getbands()):
            return
        # libjpeg fills in missing rows when it meets the marker, so only a progressive file is given one.
        end = JPEG_END if progressive else b""
        copies = (data + filler * READ_AHEAD + end for filler in (b"\x00", b"\xa5"))
        if len({pixel_hash(Image.open(io.BytesIO(copy), formats=["JPEG"])) for copy in copies}) == 1:
            yield data + JPEG_END


def _final_scans(data: bytes) -> int:
    """How many scans hold the lowest bit of the highest frequency. A whole file has one for each channel."""
    scans = _without_metadata(data).split(SCAN_START)[1:]
    # The header of a scan of one channel takes eight bytes, and ends with these two fields.
    return sum(len(scan) > 8 and scan[1] == 8 and scan[6] == 63 and scan[7] % 16 == 0 for scan in scans)


def _without_metadata(data: bytes) -> bytes:
    kept, start = [JPEG_START], len(JPEG_START)
    while len(marker := data[start : start + 2]) == 2 and marker[0] == 0xFF and marker != SCAN_START:
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker[1] not in _JPEG_METADATA:
            kept.append(data[start:end])
        start = end
    return b"".join([*kept, data[start:]])
