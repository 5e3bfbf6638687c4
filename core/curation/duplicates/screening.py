"""A quick test of guesses, many at a time, before the slow alignment of each.

A large collection holds many pictures whose low frequencies agree by chance. A real crop agrees almost fully
once its window has moved a little, and a chance match does not. For small moves, the window's transform is a
mix of the transforms of its neighbours, so one projection finds the best move. This is the tangent distance.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.poses import Guess, Window, span_cosines, turned

# Chosen on the even half of `field`, where edited copies reach 0.83 and most other guesses stay under 0.78.
LEAST_COSINE = 0.78
FREQUENCIES = np.arange(11)
MOVE = 0.01  # of a side
_RADII = np.hypot(FREQUENCIES[:, None], FREQUENCIES)
_COMPARED = np.isin(np.ceil(_RADII), FREQUENCIES[1:])


def screen(guesses: Sequence[Guess], thumbnails: Mapping[int, NDArray[np.uint8]]) -> list[Guess]:
    """The guesses that may be right, in their order."""
    if not guesses:
        return []
    wholes = _transforms([(thumbnails[whole], pose.window) for whole, _, pose in guesses])
    parts = _transforms([(turned(thumbnails[part], pose.turn), pose.view) for _, part, pose in guesses])[:, 0]
    reached = np.linalg.norm(np.einsum("gf,gfm->gm", parts, np.linalg.qr(wholes.mT)[0]), axis=1)
    return list(compress(guesses, reached >= LEAST_COSINE * np.linalg.norm(parts, axis=1)))


def _transforms(windows: Sequence[tuple[NDArray[np.uint8], Window]]) -> NDArray[np.float64]:
    """For each window, five cosine transforms: its own, and one with each of its edges moved."""
    pixels = np.array([thumbnail for thumbnail, _ in windows], np.float64)
    down = np.array([_spans(window.top, window.height, pixels.shape[1]) for _, window in windows])
    across = np.array([_spans(window.left, window.width, pixels.shape[2]) for _, window in windows])
    transforms = (down @ pixels[:, None])[:, [0, 1, 2, 0, 0]] @ across[:, [0, 0, 0, 1, 2]].mT
    return np.asarray((transforms * _RADII)[..., _COMPARED])


@cache
def _spans(start: float, length: float, side: int) -> NDArray[np.float64]:
    spans = (start, length), (start + MOVE, length - MOVE), (start, length - MOVE)
    return np.array([span_cosines(FREQUENCIES, *span, side) for span in spans])
