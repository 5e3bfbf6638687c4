"""Confirming a candidate pair: first on the stored thumbnails, then on the files where both can be read."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from core.curation.duplicates.alignment import Alignment, Grey, align
from core.curation.duplicates.differences import differ_in_part, is_graphic
from core.curation.duplicates.poses import Pose
from core.errors import UnreadableImageError
from core.imaging.containers import read_unchanged
from core.imaging.hashes import THUMBNAIL_SIDE
from core.imaging.loader import decode

# Copies reach 0.9 even at JPEG quality 30. Two faces stay under 0.5, and one generator's two
# pictures from one seed under 0.8.
THUMBNAIL_AGREEMENT = 0.75
SIMILARITY = 0.87
# Where a file has gone. The thumbnails of edited photographs reach 0.93, and those of two faces 0.88.
THUMBNAIL_SIMILARITY = 0.92
DECODED_SIDE = 192  # leaves a 70% crop about the side at which pictures are compared


@dataclass(frozen=True, slots=True)
class Candidate:
    """A picture, with all that a worker needs to compare it. One whose files have gone has no path."""

    id: int
    thumbnail: bytes
    path: str | None = None
    sha256: str = ""


Pair = tuple[Candidate, Candidate, list[Pose]]
"""A picture, one that may lie in it, and guesses of how."""


@dataclass(frozen=True, slots=True)
class PairResult:
    whole: int
    part: int
    alignment: Alignment | None
    """Set where the two are copies."""
    on_thumbnails: bool
    unreadable: dict[int, str]
    """By picture: the file that could not be read, and why."""


def confirm(pair: Pair) -> PairResult:
    """Whether any guess shows the two to be copies."""
    whole, part, guesses = pair
    thumbnails = [
        np.frombuffer(c.thumbnail, np.uint8).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE) for c in (whole, part)
    ]
    rough = (align(thumbnails[0], thumbnails[1], guess, steps=4) for guess in guesses)
    poses = [found.pose for found in rough if found.agreement >= THUMBNAIL_AGREEMENT]
    files, unreadable = _read(whole, part) if poses else ([], {})
    on_thumbnails = len(files) < 2
    (first, second), least = (thumbnails, THUMBNAIL_SIMILARITY) if on_thumbnails else (files, SIMILARITY)
    # Files as small as thumbnails hold no template, and their noise would pass for a difference.
    tiny = bool(files) and all(max(file.shape) <= THUMBNAIL_SIDE for file in files)
    for pose in poses:
        fine = align(first, second, pose)
        if fine.similarity >= least:
            copies = tiny or not differ_in_part(first, second, fine.pose, all(map(is_graphic, files)))
            return PairResult(whole.id, part.id, fine if copies else None, on_thumbnails, unreadable)
    return PairResult(whole.id, part.id, None, on_thumbnails, unreadable)


def _read(*candidates: Candidate) -> tuple[list[Grey], dict[int, str]]:
    files, unreadable = [], {}
    for candidate in candidates:
        if candidate.path:
            try:
                files.append(_grey(candidate.path, candidate.sha256))
            except UnreadableImageError as error:
                unreadable[candidate.id] = f"{candidate.path}: {error}"
    return files, unreadable


@lru_cache(maxsize=64)
def _grey(path: str, sha256: str) -> Grey:
    image = decode(read_unchanged(path, sha256), DECODED_SIDE).image.convert("L")
    return np.asarray(
        image.reduce((max(1, image.width // DECODED_SIDE), max(1, image.height // DECODED_SIDE)))
    )
