"""Pictures of the signals, and of where a model looked."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageOps

from core.detectors.forensics.geometry import Light, Perspective
from core.palette import COLOURS

SIDE = 768  # every drawing's long side, so that strokes look the same on any image
# Okabe and Ito's colours other than those of real and fake, since these signals are neither.
LINE, POINT, CONSISTENT, AMBIGUOUS = (240, 228, 66), (204, 121, 167), (0, 200, 146), (225, 225, 225)
FULL_TINT = 0.5  # log-odds; weaker evidence stays pale however the rest of the map looks


def enlarged(image: Image.Image) -> Image.Image:
    """The image at the drawings' size. Small ones keep their pixels visible."""
    scale = SIDE / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.NEAREST if scale > 2 else Image.Resampling.LANCZOS)


def residual_map(values: NDArray[np.float32]) -> Image.Image:
    """The residual's size in inferno colours, brightest from its 99th percentile."""
    size = np.abs(values)
    levels = (255 * size / max(float(np.quantile(size, 0.99)), 1.0)).clip(0, 255).astype(np.uint8)
    return enlarged(Image.fromarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]))


def lines_and_light(image: Image.Image, perspective: Perspective, light: Light) -> Image.Image:
    """Lines, vanishing points and an arrow towards the light. A point out of frame is a dot on the edge."""
    canvas = (np.asarray(_backdrop(image)) * 0.6).astype(np.uint8)
    scale, size = SIDE / max(image.size), np.array(canvas.shape[1::-1])
    for x0, y0, x1, y1 in np.rint(perspective.lines * scale).astype(int).tolist():
        cv2.line(canvas, (x0, y0), (x1, y1), LINE, 2, cv2.LINE_AA)
    for offset in perspective.points * scale - size / 2:
        beyond = max(1.0, np.max(2 * np.abs(offset) / size))
        centre = np.rint(size / 2 + offset / beyond).astype(int).tolist()
        cv2.circle(canvas, centre, 18, POINT, 5 if beyond == 1 else cv2.FILLED, cv2.LINE_AA)
    reach = size.min() / 5 * np.array([np.cos(light.direction), np.sin(light.direction)])
    tail, tip = np.rint([size / 2 - reach, size / 2 + reach]).astype(int).tolist()
    for colour, width in (((0, 0, 0), 10), (CONSISTENT if light.one_source else AMBIGUOUS, 5)):
        cv2.arrowedLine(canvas, tail, tip, colour, width, cv2.LINE_AA, tipLength=0.15)
    return Image.fromarray(canvas)


def heat_map(image: Image.Image, evidence: NDArray[np.float32]) -> Image.Image:
    """The image in grey, tinted with the colour of fake where `evidence` is positive, else that of real."""
    backdrop = _backdrop(image)
    scaled = Image.fromarray(evidence / max(float(np.abs(evidence).max()), FULL_TINT))
    strength = np.asarray(scaled.resize(backdrop.size, Image.Resampling.BICUBIC)).clip(-1, 1)[..., None]
    tint = np.where(strength > 0, ImageColor.getrgb(COLOURS["fake"]), ImageColor.getrgb(COLOURS["real"]))
    opacity = 0.7 * np.abs(strength)
    return Image.fromarray((np.asarray(backdrop) * (1 - opacity) + tint * opacity).astype(np.uint8))


def _backdrop(image: Image.Image) -> Image.Image:
    return ImageOps.grayscale(enlarged(image)).convert("RGB")
