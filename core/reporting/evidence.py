"""The evidence about one image in plain words, for Inspect, triage and the case file."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import ExifTags

from core.audits.inspection import Signals
from core.imaging.credentials import credentials_state
from core.imaging.loader import DecodedImage
from core.imaging.provenance import CAPTURED, GENERATED
from core.models.model import Verdict

ATTENTION = (
    "Orange areas raised the score towards generated, and blue areas lowered it. "
    "The colours do not mark edited areas."
)
METADATA = "Anyone can change or remove metadata, and the model never sees it."
_CREDENTIALS = {
    "trusted": "They match the image, and come from a trusted signer.",
    "valid": "They match the image. Fauxlens cannot confirm who the signer is.",
    "expired": "They match the image. The signer's certificate has since expired, which is common for older "
    "files and does not mean that the image was changed.",
    "altered": "They do not match the file, so it was changed after it was signed. "
    "Saving it again can do that.",
    "remote": "They are stored on another server, and Fauxlens did not fetch them.",
    "unreadable": "They could not be read.",
}
_FAILED_CHECK = "They failed a check of their signature or structure, so do not rely on them."


def percent(probability: float) -> str:
    """A probability that never rounds to certainty."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def headline(verdict: Verdict) -> str:
    if verdict.unsure:
        return "Unsure"
    flagged = verdict.predicted == "fake"
    # A threshold away from 50% can pass an image that is more likely fake, or the reverse.
    if flagged == (verdict.probability >= 0.5):
        return f"Likely {verdict.predicted}"
    return "Flagged" if flagged else "Not flagged"


def meaning(verdict: Verdict) -> str:
    chance = f"The model puts the chance that this image is generated at {percent(verdict.probability)}."
    return f"{chance} Do not rely on that: the image is {verdict.reason}." if verdict.unsure else chance


def against_threshold(model: str, threshold: float, verdict: Verdict) -> str:
    result = "flags" if verdict.predicted == "fake" else "does not flag"
    return f"The model {model} flags scores of {threshold:.1%} or more, so it {result} this image."


def stability(verdicts: Mapping[str, Verdict]) -> str:
    original, *copies = verdicts.values()
    made = f"Fauxlens saved {len(copies)} copies at qualities from 90 down to 50, as websites do."
    if changed := sum(copy.predicted != original.predicted for copy in copies):
        return f"{made} The result changes for {changed} of them, so it depends on how the file was saved."
    return f"{made} The result is the same for all of them."


def grain(signals: Signals) -> str:
    return (
        "Bright areas have fine grain or sharp edges, and dark areas are smooth. A camera leaves some grain "
        "everywhere, but phones and editing apps remove it, so smoothness proves nothing. "
        f"Unevenness (kurtosis): {signals.residual.kurtosis:.1f}, where even grain has 3."
    )


def detail(signals: Signals) -> str:
    return (
        "The line shows how much detail the image has, from large shapes to the finest. It falls smoothly "
        "in most photos. Generators can leave bumps, but so do enlarging and JPEG compression. "
        f"Bend of the line (curvature): {signals.spectrum.curvature:.1e}."
    )


def lines_and_light(signals: Signals) -> str:
    lines = {
        1: "The straight lines (yellow) point to a few shared places (pink), as they do in a real scene.",
        0: "There are too few straight lines to check the perspective.",
        -1: "The straight lines (yellow) do not point to a few shared places. Cluttered photos do that too.",
    }
    light = "mostly from one side" if signals.light.one_source else "from no single side"
    return (
        f"{lines[signals.perspective.coherence]} The light comes {light}; the arrow marks the brighter side."
    )


def origin(provenance: Mapping[str, Any], picture: DecodedImage | None) -> list[str]:
    """What a file says about where it comes from. Without the picture, its camera is not known."""
    said = [*_camera(picture), *_claims(provenance)]
    if said:
        return [*said, METADATA]
    if picture is None:
        return ["No generator settings or content credentials were recorded for this file."]
    return ["The file names no camera or generator. That proves nothing: most websites remove such metadata."]


def _claims(provenance: Mapping[str, Any]) -> Iterator[str]:
    if tool := provenance.get("tool"):
        yield f"The file carries the settings of the generator {tool}."
    if kind := provenance.get("source_type"):
        other = f"is of the kind “{re.sub('(?=[A-Z])', ' ', kind).lower()}”"
        made = "was generated" if kind == GENERATED else "was photographed" if kind in CAPTURED else other
        yield f"The file declares that the image {made}."
    if state := credentials_state(provenance):
        signer = f", signed in the name of “{name}”" if (name := provenance.get("c2pa_signer")) else ""
        yield f"The file has content credentials (C2PA){signer}. {_CREDENTIALS.get(state, _FAILED_CHECK)}"


def _camera(picture: DecodedImage | None) -> Iterator[str]:
    """The camera, the time and the software in EXIF. The place and the owner's name are never shown."""
    if not (picture and picture.exif):
        return
    tags = {**picture.exif, **picture.exif.get_ifd(ExifTags.IFD.Exif)}
    make, model, taken, software = (
        value.strip("\0 ")[:80] if isinstance(value := tags.get(ExifTags.Base[name]), str) else ""
        for name in ("Make", "Model", "DateTimeOriginal", "Software")
    )
    if model.startswith(("prompt:", "workflow:")):  # ComfyUI keeps its settings in the camera's fields
        return
    camera = model if model.lower().startswith(make.lower().partition(" ")[0]) else f"{make} {model}".strip()
    if camera or taken:
        when = f" on {taken.replace(':', '-', 2)}" if taken else ""
        how = f" with the camera {camera}" if camera else ""
        yield f"Its camera data (EXIF) says that it was taken{how}{when}."
    if software:
        yield f"It was last saved by the software “{software}”."
