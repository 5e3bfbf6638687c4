"""Whether two aligned pictures hold different things in one place, as two uses of one template do.

A frame, an app's screen or a meme makes most of two pictures agree. So does a caption on a copy. What tells
them apart is the region that differs: a caption, border or label is flat colour or lettering.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.alignment import SIDE, Grey, Plane, blur, fine_detail, shrink
from core.curation.duplicates.poses import ALL, Pose, turned
from core.imaging.hashes import THUMBNAIL_SIDE

Mask = NDArray[np.bool_]

# The values were chosen on the even half of `field`, edited and placed in `benchmarks.templates`.
SAME_TONE = 12  # grey levels
SAME_DETAIL = 0.9  # local correlation
OTHER_DETAIL = 0.7
OTHER_THUMBNAIL_DETAIL = 0.98  # here the edge of a small region outweighs what is inside it
CLEAN = 2  # grey levels between the thumbnails of a picture and of its re-encoding
SMALLEST_REGION = 0.003  # of the area
FLAT = 3  # grey levels on each side of one value
PLAIN, MOSTLY_PLAIN = 0.9, 0.6  # the flat share of a border, and of a label with its text
GRAPHIC = 0.4  # the flat share of an app's screen; few photographs have as much
MARK, LINE = 0.08, 0.2  # of a side: the greatest size of a small mark, and thickness of a line of text
TEXT, LABEL_TEXT = 7, 14  # grey levels of fine detail: of text on a photograph, and on plain paper


def is_graphic(picture: Grey) -> bool:
    """Whether much of the picture is one flat tone, as an app's screen is."""
    return _flat_share(picture.ravel()) >= GRAPHIC


def differ_in_part(whole: Grey, part: Grey, pose: Pose, graphic: bool) -> bool:
    """Whether some region differs, and is not a caption, border or label that was laid over a copy.

    `graphic` says that what they share may be no photograph.
    """
    first, second, shared = _overlaid(whole, part, pose)
    thumbnails, cropped = max(first.shape) <= THUMBNAIL_SIDE, pose.extent.overlap(ALL) < 0.95
    # A crop, noise or a change of tone leaves a thumbnail too rough for the closer test.
    closely = thumbnails and not cropped and np.median(abs(first - second)) <= (FLAT if graphic else CLEAN)
    # A crop is aligned only to part of a pixel, which is enough to make fine stripes differ.
    planes = (blur(first, 0.8), blur(second, 0.8)) if cropped else (first, second)
    different = _different(*planes, shared, OTHER_THUMBNAIL_DETAIL if closely else OTHER_DETAIL)
    return not all(_is_overlay(first, second, region, graphic, thumbnails) for region in _regions(different))


def _is_overlay(first: Plane, second: Plane, region: Mask, graphic: bool, thumbnails: bool) -> bool:
    """One photograph with two texts is one picture. One app's screen with two texts is two."""
    flat = np.array([_flat_share(picture[region]) for picture in (first, second)])
    if flat.max() >= (PLAIN if graphic else MOSTLY_PLAIN):
        return True
    thickness, length = sorted(region.any(axis=axis).mean() for axis in (0, 1))
    is_line = thickness <= LINE and length >= max(LINE, 2 * thickness)
    if length > MARK and not is_line:
        return False
    if thumbnails:  # they show the shape of a line of text, but not its letters
        return not graphic
    detail = np.array([fine_detail(picture)[region].std() for picture in (first, second)])
    labels = (detail >= LABEL_TEXT) & (flat >= MOSTLY_PLAIN)
    return bool(labels.sum() == 1 if graphic else detail.max() >= TEXT)


def _overlaid(whole: Grey, part: Grey, pose: Pose) -> tuple[Plane, Plane, Mask]:
    """All of `part`, what `whole` shows in the same places, and where `whole` reaches."""
    part, window = turned(part, pose.turn), pose.extent
    across = round(min(SIDE, part.shape[1], window.width * whole.shape[1]))
    down = round(min(SIDE, part.shape[0], window.height * whole.shape[0]))
    width, height = round(across / window.width), round(down / window.height)
    moving = shrink(whole, width, height)
    warp = np.array(
        [
            [window.width * width / across, 0, window.left * width],
            [0, window.height * height / down, window.top * height],
        ]
    )
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(moving, warp, (across, down), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    reach = cv2.warpAffine(np.ones_like(moving), warp, (across, down), flags=flags)
    return shrink(part, across, down), np.asarray(laid), np.asarray(reach) > 0.8


def _different(first: Plane, second: Plane, shared: Mask, other_detail: float) -> Mask:
    """The pixels that neither a change of tone nor one of colour explains."""
    one, other = fine_detail(first), fine_detail(second)
    energy = (blur(one * one, 1.5) + 0.1) * (blur(other * other, 1.5) + 0.1)
    correlation = blur(one * other, 1.5) / np.sqrt(energy)
    alike = shared & (correlation >= SAME_DETAIL)
    error = np.minimum(_tone_error(first, second, alike), _tone_error(second, first, alike))
    return np.asarray(shared & (error > SAME_TONE) & (correlation < other_detail))


def _tone_error(first: Plane, second: Plane, alike: Mask) -> Plane:
    """How far `second` is from `first`, under the tone curve that fits where their detail is alike."""
    powers = np.stack([np.ones_like(first), first / 255, (first / 255) ** 2], axis=-1)
    levels, changes = powers[alike][::3], (second - first)[alike][::3]
    residuals = changes
    for _ in range(4):  # least absolute deviations, by reweighting
        weighted = levels.T / np.maximum(np.abs(residuals), 1)
        curve = np.linalg.solve(weighted @ levels + 1e-3 * np.eye(3), weighted @ changes)
        residuals = changes - levels @ curve
    return np.asarray(np.abs(np.clip(first + powers @ curve, 0, 255) - second))


def _regions(different: Mask) -> Iterator[Mask]:
    """The patches in which most pixels differ. Thin lines are only a slip of the alignment."""
    dense = blur(different.astype(np.float32), max(0.8, min(different.shape) / 64)) > 0.5
    gap = np.ones((max(different.shape) // 32 * 2 + 1,) * 2, np.uint8)  # between two words of a line
    count, numbers = cv2.connectedComponents(cv2.dilate(dense.astype(np.uint8), gap))
    regions = (different & dense & (numbers == number) for number in range(1, count))
    return (region for region in regions if region.mean() >= SMALLEST_REGION)


def _flat_share(values: Grey | Plane) -> float:
    """The largest share of the values that lies around one grey level."""
    counts = np.bincount(values.clip(0, 255).round().astype(int), minlength=256)
    return float(np.convolve(counts, np.ones(2 * FLAT + 1)).max() / max(1, len(values)))
