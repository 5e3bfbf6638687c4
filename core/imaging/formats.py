"""How an image file is recognised before it is decoded: by its suffix, or by its first bytes."""

import re

IMAGE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif mpo png apng webp avif avifs heic heif hif tif tiff gif bmp jxl dng".split()  # noqa: SIM905
)
TIFF_STARTS = b"II*\0", b"MM\0*"
JXL_STARTS = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
SIGNATURE_BYTES = 16
_OTHER_STARTS = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)",
    re.DOTALL,
)


def starts_as_image(start: bytes) -> bool:
    """Whether a file's first `SIGNATURE_BYTES` are those of a format that the loader reads."""
    return start.startswith((*TIFF_STARTS, *JXL_STARTS)) or bool(_OTHER_STARTS.match(start))
