"""The chunks of a PNG file, for what Pillow does not report or cannot read past."""

from collections.abc import Callable, Iterator

SIGNATURE = b"\x89PNG\r\n\x1a\n"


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
