"""Vanishing points and light direction in a grey image."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from core.detectors.forensics.frequency import Grey

# From the published method.
COHERENT_CLUSTERS = range(1, 7)
STRONGEST_SHARE = 0.2
ONE_SOURCE_DEVIATION = 0.5  # radians
# Left open by it.
MAX_LINES = 60  # the longest ones
MANY_LINES = 10  # with fewer, having no vanishing point says nothing
MIN_ANGLE = np.radians(5)  # where lines closer to parallel meet is mostly noise
BINS = 30  # each way, so that a bin is a sixth of the image
MIN_VOTES = 6  # four lines through one point
PEAK_SHARE = 0.5  # a cluster is made of bins with at least this share of the fullest bin's votes
SHADING_BLUR = 1 / 64  # of the short side: removes texture and leaves shading


@dataclass(frozen=True)
class Perspective:
    """Line segments as rows of x0, y0, x1, y1, and the points where many of them meet."""

    lines: NDArray[np.float64]
    points: NDArray[np.float64]

    @property
    def coherence(self) -> int:
        """1 if the lines agree on a few vanishing points, -1 if not, 0 with too few lines to tell."""
        if len(self.points) in COHERENT_CLUSTERS:
            return 1
        return -1 if len(self.points) or len(self.lines) >= MANY_LINES else 0


@dataclass(frozen=True)
class Light:
    """The direction in which the image brightens (radians, clockwise from right), and its spread."""

    direction: float
    deviation: float

    @property
    def one_source(self) -> bool:
        """False means ambiguous, which is no evidence either way."""
        return self.deviation < ONE_SOURCE_DEVIATION


def perspective(grey: Grey) -> Perspective:
    """Find straight lines, and cluster their crossings up to twice the image's size away."""
    length = max(min(grey.shape) // 8, 6)
    edges = cv2.Canny(cv2.GaussianBlur(grey, (0, 0), 1.0), 50, 150)
    found = cv2.HoughLinesP(edges, 1, np.pi / 180, length, minLineLength=length, maxLineGap=length // 12)
    lines = np.empty((0, 4)) if found is None else found.reshape(-1, 4).astype(np.float64)
    lines = lines[np.argsort(-np.hypot(*(lines[:, 2:] - lines[:, :2]).T), kind="stable")[:MAX_LINES]]

    size = np.array(grey.shape[::-1])
    crossings = _crossings(lines)
    cells = np.floor((crossings / size + 2) / 5 * BINS).astype(int)
    inside = ((cells >= 0) & (cells < BINS)).all(axis=1)
    crossings, cell = crossings[inside], cells[inside] @ [BINS, 1]
    votes = np.bincount(cell, minlength=BINS**2).reshape(BINS, BINS)
    count, clusters = cv2.connectedComponents(
        (votes >= max(MIN_VOTES, PEAK_SHARE * votes.max())).astype(np.uint8)
    )
    points = [np.median(crossings[clusters.ravel()[cell] == cluster], axis=0) for cluster in range(1, count)]
    return Perspective(lines, np.reshape(points, (-1, 2)))


def light(grey: Grey) -> Light:
    """The circular mean and deviation of the strongest shading gradients' directions."""
    shading = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), min(grey.shape) * SHADING_BLUR)
    down, right = np.gradient(shading)
    gradients = (right + 1j * down).ravel()
    strength = np.abs(gradients)
    strongest = (strength >= np.quantile(strength, 1 - STRONGEST_SHARE)) & (strength > 1e-3)
    mean = np.sum(gradients[strongest] / strength[strongest]) / max(strongest.sum(), 1)
    return Light(float(np.angle(mean)), float(np.sqrt(2 * np.log(1 / np.clip(abs(mean), 1e-3, 1)))))


def _crossings(lines: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where pairs of lines would meet beyond their ends. Segments that cross are texture, not perspective."""
    ones = np.ones((len(lines), 1))
    equations = np.cross(np.hstack([lines[:, :2], ones]), np.hstack([lines[:, 2:], ones]))
    equations /= np.hypot(equations[:, :1], equations[:, 1:2])
    first, second = np.triu_indices(len(lines), 1)
    points = np.cross(equations[first], equations[second])
    steep = np.abs(points[:, 2]) > np.sin(MIN_ANGLE)
    points = points[steep, :2] / points[steep, 2:]
    ends = lines[np.stack([first, second])[:, steep]]
    within = np.sum((ends[..., :2] - points) * (ends[..., 2:] - points), axis=-1) < 0
    return np.compress(~within.any(axis=0), points, axis=0)
