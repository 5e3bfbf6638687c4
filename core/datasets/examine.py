"""One read and one decode of a file, giving all that the manifest keeps about its content."""

import hashlib
from typing import Any, NamedTuple

from core.errors import UnreadableImageError

DECODE_SIDE = 64  # twice the pHash's input, where JPEG's draft scaling leaves the hash as it is


class Examined(NamedTuple):
    problem: str | None
    content: dict[str, Any] | None = None
    """A row of `contents`."""
    sketch: bytes = b""


def examine(path: str) -> Examined:
    # Imported here so that only the workers, and no rescan that finds nothing new, pay for the decoders.
    from core.imaging import containers, hashes, loader, provenance

    try:
        data = containers.read_bytes(path)
        picture = loader.decode(data, DECODE_SIDE)
    except UnreadableImageError as error:
        return Examined(str(error))
    fingerprint = hashes.fingerprint(picture.image)
    facts = ("width", "height", "format", "lossless", "jpeg_quality", "jpeg_tables", "subsampling")
    content = {name: getattr(picture, name) for name in facts} | {
        "sha256": hashlib.sha256(data).hexdigest(),
        "phash": fingerprint.phash,
        "blank": fingerprint.blank,
        "bytes": len(data),
        "has_exif": picture.exif is not None,
        "provenance": provenance.read_provenance(data, picture) or None,
    }
    return Examined(None, content, fingerprint.sketch)
