"""What a detector is given: a file, or a picture already in memory."""

from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from core.errors import UnreadableImageError
from core.imaging import edits, loader
from core.imaging.containers import read_unchanged
from core.imaging.loader import DecodedImage

# The JPEG pass for a set without a single JPEG: about what cameras write.
CAMERA_QUALITY = 95


@dataclass(frozen=True, slots=True)
class Sample:
    """One image to score. Features are cached only for a sample that has a `key`.

    `short_side` says whether a model was validated on such images; no detector sees it.
    """

    source: str | bytes | DecodedImage
    """A path, a file's bytes, or a decoded image."""
    short_side: int
    sha256: str | None = None
    """What the file's bytes must still be."""
    key: str | None = None
    """The picture's name in the feature cache, which stays the same when its file is saved again."""

    @classmethod
    def from_row(cls, row: Any) -> "Sample":
        """From a row of `core.manifest.pictures.first_files`."""
        return cls(row.path, row.short_side, row.sha256, row.key)

    @classmethod
    def of(cls, picture: DecodedImage) -> "Sample":
        """A sample for an upload, or for an edited copy that is never saved."""
        return cls(picture, min(picture.width, picture.height))

    def reads(self) -> list[str]:
        """The location that `load` reads, if any, for `parallel_map`."""
        return [self.source] if isinstance(self.source, str) else []

    def load(self, min_side: int | None = None) -> DecodedImage:
        """The decoded image; a large JPEG may come back reduced, but not below `min_side`."""
        if isinstance(self.source, DecodedImage):
            return replace(self.source, min_side=min_side)
        if isinstance(self.source, bytes):
            return loader.decode(self.source, min_side)
        # A changed file's scores and features would be kept under the old picture's key.
        return loader.decode(read_unchanged(self.source, self.sha256), min_side)

    def problem(self) -> str:
        """Why a sample got no score. Its file is read again to find out."""
        try:
            self.load()
        except UnreadableImageError as error:
            return str(error)
        return "changed while it was being read"


def equalised(picture: DecodedImage, quality: int | None) -> Image.Image:
    """The pixels, after one JPEG pass if the file had none, so its format reveals no label.

    The pass ends at the reduced size that a JPEG file would have been loaded at.
    """
    if picture.lossless and quality is not None:
        return edits.recompress(picture.image, "JPEG", quality, picture.min_side)
    return picture.image
