"""Whether two grey pictures show the same thing: lay one on the other and compare their detail."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.poses import Pose, Window, turned

Grey = NDArray[np.uint8]
Plane = NDArray[np.float32]

# Compared at this side, two faces or two pages of text differ, and JPEG blocks no longer show.
SIDE = 128
SMALLEST_SIDE = 12
NOISE = 2.0  # grey levels; fainter detail is mostly compression
# The finest detail of a blurred picture is only its compression, so it is compared at half the side.
# 99% of ordinary photographs have detail above 11 grey levels somewhere.
SOFT = 8.0
SMALLEST_HALVED = 48
CLIPPED = 250  # brightening leaves no detail above this level
LEAST_OVERLAP = 0.7  # with the guess; an alignment that wanders further has found something else
# Two horizons or two specks in a sky agree by chance, so agreement is discounted when it rests on
# little: by half at this much detail. An ordinary 32 px picture has about 200.
LITTLE_DETAIL = 3.0


@dataclass(frozen=True)
class Alignment:
    """The best pose near a guess, how well the detail agrees there (1 is fully), and how much there is."""

    pose: Pose
    agreement: float = 0.0
    detail: float = 0.0
    skew: float = 0.0
    """Edits leave a picture square to its edges. Look-alikes, such as one aircraft photographed twice or
    two parts of a brick wall, agree only when one is slanted, so this counts against them."""

    @property
    def similarity(self) -> float:
        return self.agreement * self.detail / (self.detail + LITTLE_DETAIL) - self.skew


def align(whole: Grey, part: Grey, guess: Pose, steps: int = 12) -> Alignment:
    """Refine where `part` lies in `whole`. Flat pictures have similarity 0 with everything."""
    template = _cut(turned(part, guess.turn), guess.view)
    window, (height, width) = guess.window, whole.shape
    across = round(min(SIDE, template.shape[1], window.width * width))
    down = round(min(SIDE, template.shape[0], window.height * height))
    if min(across, down) < SMALLEST_SIDE:
        return Alignment(guess)
    width, height = round(across / window.width), round(down / window.height)
    fixed, moving = shrink(template, across, down), shrink(whole, width, height)
    warp = np.array([[1, 0, window.left * width], [0, 1, window.top * height]], np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 1e-3)
    everywhere = np.ones(moving.shape, np.uint8)
    try:
        warp[:] = cv2.findTransformECC(fixed, moving, warp, cv2.MOTION_AFFINE, stop, everywhere, 1)[1]
    except cv2.error:  # how OpenCV says that the two have nothing in common
        return Alignment(guess)
    found = Window(
        float(warp[0, 2] / width),
        float(warp[1, 2] / height),
        float(warp[0, 0] * across / width),
        float(warp[1, 1] * down / height),
    )
    if found.overlap(window) < LEAST_OVERLAP:
        return Alignment(guess)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(moving, warp, (across, down), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    skew = float(max(abs(warp[0, 1]), abs(warp[1, 0])))
    return Alignment(replace(guess, window=found), *_agreement(fixed, np.asarray(laid)), skew)


def _cut(picture: Grey, view: Window) -> Grey:
    height, width = picture.shape
    top, left = round(view.top * height), round(view.left * width)
    return picture[top : height - top, left : width - left]


def shrink(picture: Grey | Plane, width: int, height: int) -> Plane:
    return np.asarray(cv2.resize(picture.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA))


def blur(plane: Plane, sigma: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma))


def fine_detail(plane: Plane) -> Plane:
    return blur(plane, 0.7) - blur(plane, 1.5)


def _detail(plane: Plane) -> tuple[Plane, float]:
    """Fine structure at even contrast, so that a frame or caption cannot outvote the rest; and its peak."""
    detail = fine_detail(plane)
    energy = blur(detail * detail, 2.0)
    return detail / np.sqrt(energy + NOISE**2), float(energy.max()) ** 0.5


def _agreement(first: Plane, second: Plane) -> tuple[float, float]:
    (one, peak), (other, other_peak) = _detail(first), _detail(second)
    height, width = first.shape
    if max(peak, other_peak) < SOFT and min(height, width) >= SMALLEST_HALVED:
        return _agreement(shrink(first, width // 2, height // 2), shrink(second, width // 2, height // 2))
    usable = (first < CLIPPED) == (second < CLIPPED)
    one, other = one * usable, other * usable
    slopes = np.stack([np.diff(one, axis=0)[:, 1:].ravel(), np.diff(one, axis=1)[1:].ravel()])
    detail = np.linalg.eigvalsh(slopes @ slopes.T)[0]  # in the direction that has least
    cosine = np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6)
    return float(cosine), float(detail)
