"""The header of a JPEG XL file (ISO/IEC 18181).

Its decoder reads a whole file before it gives the size, and never says whether it is lossless.
"""

from typing import NamedTuple

HEADER_BYTES = 256
_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)


class JxlHeader(NamedTuple):
    width: int
    height: int
    lossless: bool
    """The colours are stored as they were, and not in XYB, the colour space of lossy files."""


class _Bits:
    """Reads fields from the lowest bit up."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def choose(self, *forms: tuple[int, int]) -> int:
        """Two bits choose one of four forms, each an offset and a number of further bits."""
        offset, count = forms[self.take(2)]
        return offset + self.take(count)


def read_header(data: bytes) -> JxlHeader:
    bits = _Bits(_codestream(data)[2:])
    return JxlHeader(*_size(bits), _keeps_colours(bits))


def _codestream(data: bytes) -> bytes:
    start = 0
    while data[start : start + 2] != b"\xff\x0a":  # a container: find the first box of the codestream
        size, name, header = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[start + 8 : start + 16]), 16
        if name in (b"jxlc", b"jxlp"):
            start += header + 4 * (name == b"jxlp")
            break
        if size < header:
            raise ValueError("it has no codestream")
        start += size
    return data[start : start + HEADER_BYTES]


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.take(1)

    def side() -> int:
        return 8 * (1 + bits.take(5)) if small else bits.choose((1, 9), (1, 13), (1, 18), (1, 30))

    height = side()
    if ratio := bits.take(3):
        return height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1], height
    return side(), height


def _keeps_colours(bits: _Bits) -> bool:
    """A file with a preview, an animation or a channel other than plain alpha counts as lossy."""
    if bits.take(1):  # every field has its default
        return False
    if bits.take(1):  # the optional fields are there
        bits.take(3)  # the orientation
        if bits.take(3):  # a second size, a preview or an animation
            return False
    _skip_bit_depth(bits)
    bits.take(1)
    for _ in range(bits.choose((0, 0), (1, 0), (2, 4), (1, 12))):
        if not bits.take(1):  # an extra channel that is not 8-bit alpha
            alpha = bits.take(2) == 0
            _skip_bit_depth(bits)
            if not alpha or bits.take(4):  # it is subsampled, or has a name
                return False
            bits.take(1)
    return not bits.take(1)


def _skip_bit_depth(bits: _Bits) -> None:
    floating = bits.take(1)
    bits.choose((0, 0), (0, 0), (0, 0), (0, 6))
    bits.take(4 * floating)
