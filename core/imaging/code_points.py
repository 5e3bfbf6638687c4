"""Conversion to sRGB for files that name their colours by ITU-T H.273 code points, as HDR files do."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.imaging import png

PQ, HLG = 16, 18
REFERENCE_WHITE = 203  # cd/m2: the HDR level that ITU-R BT.2408 matches with SDR white
HLG_PEAK, HLG_GAMMA = 1000, 1.2  # the reference display of ITU-R BT.2100
KNEE = 0.8  # light above this share of white is compressed, so that highlights keep their detail
STRIP_PIXELS = 1 << 18  # converted at a time, so that a large picture is never held as floats

# The x and y of red, green and blue, by code point: BT.709 (sRGB), BT.2020 and Display P3.
_SRGB = 1
_PRIMARIES = {
    _SRGB: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
_D65 = 0.3127, 0.3290
_AVIF_BOX = re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL)
_ICC_TAG = re.compile(rb"cicp\0\0\0\0(.)(.)\0", re.DOTALL)


class CodePoints(NamedTuple):
    primaries: int
    transfer: int

    @property
    def hdr(self) -> bool:
        return self.transfer in (PQ, HLG)


def read(format: str, data: bytes, info: dict[Any, Any]) -> CodePoints | None:
    """The code points to convert by. None where the file is sRGB, or its ICC profile describes it as well."""
    profile = info.get("icc_profile")
    pair: Sequence[int] | None = None
    if nclx := info.get("nclx_profile"):
        pair = nclx["color_primaries"], nclx["transfer_characteristics"]
    elif format == "PNG":  # Pillow does not report this chunk, nor AVIF's box
        pair = png.header_chunk(data, b"cICP")
    elif format == "AVIF" and (box := _AVIF_BOX.search(data, 0, max(0, data.find(b"mdat")))):
        pair = box[1] + box[2]
    if not pair and isinstance(profile, bytes) and (tag := _ICC_TAG.search(profile)):
        pair = tag[1] + tag[2]
    if not pair or len(pair) < 2:
        return None
    found = CodePoints(pair[0] if pair[0] in _PRIMARIES else _SRGB, pair[1])
    return found if found.hdr or (found.primaries != _SRGB and not profile) else None


def convert(image: Image.Image, code_points: CodePoints) -> Image.Image:
    """Change an RGB or RGBA image to sRGB in place."""
    source = _to_xyz(code_points.primaries)
    matrix = np.linalg.solve(_to_xyz(_SRGB), source).T.astype(np.float32)
    light_of_level = _light(np.linspace(0, 1, 256), code_points.transfer).astype(np.float32)
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = np.array(image.crop((0, top, image.width, min(top + rows, image.height))))
        light = light_of_level[strip[..., :3]]
        if code_points.transfer == HLG:
            light *= (light @ source[1])[..., None] ** (HLG_GAMMA - 1) * HLG_PEAK / REFERENCE_WHITE
        light = (light @ matrix).clip(min=0)
        light = _compress_highlights(light) if code_points.hdr else light.clip(max=1)
        signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        strip[..., :3] = np.rint(255 * signal)
        image.paste(Image.fromarray(strip), (0, top))
    return image


def _to_xyz(primaries: int) -> NDArray[np.float64]:
    x, y = np.array([*_PRIMARIES[primaries], _D65]).T
    columns = np.array([x, y, 1 - x - y]) / y
    return np.asarray(columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3]))


def _light(signal: NDArray[Any], transfer: int) -> NDArray[Any]:
    """Linear light, by the formulas of ITU-R BT.2100. Browsers read the SDR curves as sRGB's."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        share = ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        return np.asarray(share * 10_000 / REFERENCE_WHITE)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.asarray(np.where(signal <= 0.5, signal**2 / 3, bright))
    return np.asarray(np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4))


def _compress_highlights(light: NDArray[Any]) -> NDArray[Any]:
    """Reinhard's curve above the knee. The three channels are scaled together, which keeps the hue."""
    peak = light.max(axis=-1, keepdims=True).clip(min=KNEE)
    excess = (peak - KNEE) / (1 - KNEE)
    return np.asarray(light * (KNEE + (1 - KNEE) * excess / (1 + excess)) / peak)
