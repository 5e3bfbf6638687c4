"""Where an edited copy lies in its original."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

TURNS = (
    "",
    "turned by 90 degrees",
    "upside down",
    "turned by 90 degrees",
    "mirrored",
    "mirrored and turned by 90 degrees",
    "flipped",
    "mirrored and turned by 90 degrees",
)


@dataclass(frozen=True)
class Window:
    """A rectangle, in fractions of a picture's sides."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def centred(cls, width: float, height: float) -> "Window":
        return cls((1 - width) / 2, (1 - height) / 2, width, height)

    def overlap(self, other: "Window") -> float:
        """Shared area over the area of the larger one."""
        across = min(self.left + self.width, other.left + other.width) - max(self.left, other.left)
        down = min(self.top + self.height, other.top + other.height) - max(self.top, other.top)
        larger = max(self.width * self.height, other.width * other.height)
        return max(across, 0) * max(down, 0) / larger


ALL = Window.centred(1, 1)
MIDDLE = Window.centred(0.6875, 0.6875)  # whole thumbnail pixels, clear of frames and captions


@dataclass(frozen=True)
class Pose:
    """The `view` of one picture, after `turn` (a position in TURNS), is the `window` of another."""

    window: Window = ALL
    view: Window = ALL
    turn: int = 0

    @property
    def extent(self) -> Window:
        """Where all of the one picture lies in the other, which it may overhang."""
        width, height = self.window.width / self.view.width, self.window.height / self.view.height
        left, top = self.window.left - self.view.left * width, self.window.top - self.view.top * height
        return Window(left, top, width, height)

    def describe(self) -> str:
        """The evidence in words, for the person who reviews a cluster."""
        area = self.extent.width * self.extent.height
        shared = min(area, 1 / area)
        notes = [
            TURNS[self.turn],
            f"one shows {shared:.0%} of the other" if shared < 0.95 else "",
            "same in the middle" if self.view != ALL else "",
        ]
        return ", ".join(filter(None, notes)) or "same picture"


Guess = tuple[int, int, Pose]
"""A picture's id, the id of one that may lie in it, and how."""


def turned(pictures: NDArray[Any], turn: int) -> NDArray[Any]:
    """One of the eight ways to turn and mirror the last two axes."""
    return np.rot90(pictures[..., ::-1] if turn >= 4 else pictures, turn, axes=(-2, -1))


def span_cosines(
    frequencies: NDArray[np.int64], start: float, length: float, side: int
) -> NDArray[np.float64]:
    """Each cosine over a span of one side, integrated over each pixel."""
    edges = np.clip((np.linspace(0, 1, side + 1) - start) / length, 0, 1)
    integrals = edges * np.sinc(frequencies[:, None] * edges)
    return np.asarray(np.diff(integrals) * np.where(frequencies, 2**0.5, 1)[:, None])
