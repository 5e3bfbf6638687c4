"""The spectrum and the noise residual of a grey image."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

BLUR_SIGMA = 1.0  # what is left after this blur is noise and the finest texture


@dataclass(frozen=True)
class Spectrum:
    """Mean log magnitude at each radius, from the lowest frequency to half a cycle a pixel, scaled to 0-1."""

    profile: NDArray[np.float64]
    curvature: float
    """The profile's mean squared second difference; upsampling leaves bumps that raise it."""


@dataclass(frozen=True)
class Residual:
    """The image minus its Gaussian blur."""

    values: NDArray[np.float32]
    kurtosis: float
    """3 for Gaussian noise; higher where a few edges stand out from smooth areas."""


def spectrum(grey: Grey) -> Spectrum:
    """The 2-D Fourier transform's radial profile, without mean brightness, whose spike would swamp it."""
    height, width = grey.shape
    side = min(height, width)
    magnitude = np.log1p(np.abs(np.fft.fft2(grey)))
    radius = (
        np.rint(side * np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))).astype(int).ravel()
    )
    profile = (np.bincount(radius, magnitude.ravel()) / np.bincount(radius).clip(1))[1 : side // 2 + 1]
    profile = (profile - profile.min()) / (np.ptp(profile) or 1)
    return Spectrum(profile, float(np.mean(np.diff(profile, 2) ** 2)))


def residual(grey: Grey) -> Residual:
    """The noise residual. A flat image has none, and gets the Gaussian's kurtosis."""
    pixels = grey.astype(np.float32)
    values = pixels - cv2.GaussianBlur(pixels, (0, 0), BLUR_SIGMA).astype(np.float32)
    squares = np.square(values - values.mean(), dtype=np.float64)
    return Residual(values, float(np.mean(squares**2) / squares.mean() ** 2) if np.ptp(grey) else 3.0)
