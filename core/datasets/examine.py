"""One read and one decode of a file, giving all that the manifest keeps about its content and picture."""

import hashlib
from typing import Any, NamedTuple

import PIL

from core.errors import UnreadableImageError

# Raise the number when the loader gives other pixels for the same file: ingest then hashes every file again.
# When it reads files that it used to refuse, add a revision that sets their stamps to -1.
DECODER = f"2, Pillow {PIL.__version__}"


class Examined(NamedTuple):
    problem: str | None
    content: dict[str, Any] | None = None
    """A row of `contents`, without its ids."""
    phash: str = ""
    blank: bool = False
    thumbnail: bytes = b""
    corrected: bool = False
    """See `DecodedImage.corrected`."""


def examine(path: str) -> Examined:
    # Imported here so that only the workers, and no rescan that finds nothing new, pay for the decoders.
    from core.imaging import containers, hashes, loader, provenance

    try:
        data = containers.read_bytes(path)
        decoded = loader.decode(data)
    except UnreadableImageError as error:
        return Examined(str(error))
    fingerprint = hashes.fingerprint(decoded.image)
    facts = ("width", "height", "format", "lossless", "jpeg_quality", "jpeg_tables", "subsampling")
    content = {name: getattr(decoded, name) for name in facts} | {
        "sha256": hashlib.sha256(data).hexdigest(),
        "pixel_hash": hashes.pixel_hash(decoded.image),
        "decoder": DECODER,
        "bytes": len(data),
        "has_exif": decoded.exif is not None,
        "provenance": provenance.read_provenance(data, decoded) or None,
    }
    return Examined(
        None, content, fingerprint.phash, fingerprint.blank, fingerprint.thumbnail, decoded.corrected
    )
