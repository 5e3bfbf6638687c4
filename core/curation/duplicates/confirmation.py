"""Confirming a candidate pair: first on the stored thumbnails, then on the files themselves."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from core.curation.duplicates.alignment import Alignment, Grey, align
from core.curation.duplicates.poses import Pose
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import read_unchanged
from core.imaging.hashes import THUMBNAIL_SIDE
from core.imaging.loader import decode

# Copies reach 0.9 even at JPEG quality 30. Two faces stay under 0.5, and one generator's two
# pictures from one seed under 0.8.
THUMBNAIL_AGREEMENT = 0.75
SIMILARITY = 0.87
DECODED_SIDE = 192  # leaves a 70% crop about the side at which pictures are compared


@dataclass(frozen=True, slots=True)
class Candidate:
    """A content, with all that a worker needs to compare it."""

    id: int
    sha256: str
    path: str
    thumbnail: bytes


Pair = tuple[Candidate, Candidate, list[Pose]]
"""A picture, one that may lie in it, and guesses of how."""


def confirm(pair: Pair) -> tuple[int, int, Alignment] | None:
    """The two ids and their alignment, if any guess shows them to be one picture."""
    whole, part, guesses = pair
    thumbnails = [
        np.frombuffer(c.thumbnail, np.uint8).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE) for c in (whole, part)
    ]
    for guess in guesses:
        rough = align(thumbnails[0], thumbnails[1], guess, steps=4)
        if rough.agreement >= THUMBNAIL_AGREEMENT:
            fine = align(_grey(whole), _grey(part), rough.pose)
            if fine.similarity >= SIMILARITY:
                return whole.id, part.id, fine
    return None


@lru_cache(maxsize=64)
def _grey(candidate: Candidate) -> Grey:
    """Passing over a file that cannot be read would leave its duplicates free to cross a split."""
    try:
        image = decode(read_unchanged(candidate.path, candidate.sha256), DECODED_SIDE).image.convert("L")
    except UnreadableImageError as error:
        raise FauxlensError(
            f"Cannot compare {candidate.path}: {error}. Run `fauxlens ingest` again."
        ) from None
    return np.asarray(
        image.reduce((max(1, image.width // DECODED_SIDE), max(1, image.height // DECODED_SIDE)))
    )
