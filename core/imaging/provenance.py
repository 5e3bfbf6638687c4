"""What a file says about its own origin: evidence for a reviewer, never an input to a model."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypedDict

from PIL import ExifTags

from core.imaging.loader import DecodedImage

MAX_TEXT = 2000  # characters kept of a prompt or workflow
# IPTC's term for media made wholly by a model. Its sibling is a partial edit.
GENERATED = "trainedAlgorithmicMedia"
PARTLY_GENERATED = "compositeWithTrainedAlgorithmicMedia"
CAPTURED = ("digitalCapture", "computationalCapture", "negativeFilm", "positiveFilm", "print")

# The description box that opens a C2PA manifest store in every format: its name, and the store's UUID.
_MANIFEST_STORE = b"jumd" + bytes.fromhex("6332706100110010800000aa00389b71")
_SOURCE_TYPE = re.compile(r"digitalsourcetype/(\w+)", re.IGNORECASE)
# Adobe's tools copy the metadata of every file that was placed in a picture into these two elements.
_XMP_INGREDIENTS = re.compile(r"<xmpMM:(Pantry|Ingredients)\b.*?(</xmpMM:\1>|\Z)", re.DOTALL)
_WHOLE_PICTURE = "c2pa.created", "c2pa.opened"  # the actions that say where all the pixels come from
_ENCODING = re.compile(rb"\A(ASCII|UNICODE|JIS)\0")
# A tool, the text field that it writes, and what marks the text as its own. The first match wins.
_SIGNATURES = [
    (tool, field, re.compile(pattern, re.DOTALL))
    for tool, field, pattern in (
        (
            "Fooocus",
            "parameters|Comment|UserComment",
            r"Fooocus|\"real_prompt\"|\"Sharpness\".*\"ADM Guidance\"",
        ),
        ("AUTOMATIC1111", "parameters|UserComment", r"Steps: \d+, .*(Sampler|Seed): "),
        ("SwarmUI", "parameters|UserComment", r"sui_image_params"),
        ("ComfyUI", "prompt|UserComment|Model", r"\"class_type\""),
        ("ComfyUI", "workflow", r"\"nodes\""),
        ("InvokeAI", "invokeai_metadata|sd-metadata|Dream", r"."),
        ("NovelAI", "Comment", r"\"sampler\".*\"uc\"|\"uc\".*\"sampler\""),
        ("Midjourney", "Description|ImageDescription|xmp", r"Job ID: [0-9a-f-]{36}"),
    )
]


class Provenance(TypedDict, total=False):
    c2pa: str
    """`trusted`, `valid` (intact, from a signer we cannot vouch for), `invalid`, `remote` or `unreadable`."""
    c2pa_signer: str
    c2pa_problems: list[str]
    source_type: str
    tool: str
    parameters: str
    hint: str
    """`fake` or `real`, where the evidence says so. C2PA credentials alone say neither."""


def read_provenance(data: bytes, picture: DecodedImage) -> Provenance:
    """Collect a file's credentials, IPTC source type and generator parameters, without using the network."""
    found: Provenance = {}
    texts = dict(_texts(picture))
    source_types = _SOURCE_TYPE.findall(texts.get("xmp", ""))
    if _MANIFEST_STORE in data or "dcterms:provenance" in texts.get("xmp", ""):
        source_types += _read_credentials(data, found)
    if source_types:
        found["source_type"] = GENERATED if GENERATED in source_types else source_types[0]
    for tool, fields, pattern in _SIGNATURES if texts else ():
        if text := next(
            (texts[f] for f in fields.split("|") if pattern.search(texts.get(f, "")[:99_999])), None
        ):
            found["tool"], found["parameters"] = tool, text[:MAX_TEXT]
            break
    if "tool" in found or GENERATED in source_types:
        found["hint"] = "fake"
    elif source_types and all(kind in CAPTURED for kind in source_types):
        found["hint"] = "real"
    return found


def _texts(picture: DecodedImage) -> Iterator[tuple[str, str]]:
    for key, value in (picture.info or {}).items():
        if isinstance(value, str):
            yield key, value
        elif key == "xmp" and isinstance(value, bytes):
            yield key, _XMP_INGREDIENTS.sub("", value.decode(errors="replace"))
    if exif := picture.exif:
        with suppress(Exception):  # the parser raises many types on damaged input
            for tag in (ExifTags.Base.ImageDescription, ExifTags.Base.Model):
                if isinstance(value := exif.get(tag), str):
                    yield tag.name, value
            # Fooocus writes its comment in the first directory, where the standard does not put it.
            tag = ExifTags.Base.UserComment
            comment = exif.get(tag) or exif.get_ifd(ExifTags.IFD.Exif).get(tag)
            if isinstance(comment, bytes):
                # Eight bytes may name the encoding. Dropping zeros reads Latin text in either UTF-16 order.
                comment = _ENCODING.sub(b"", comment).replace(b"\0", b"").decode(errors="replace")
            if isinstance(comment, str):
                yield tag.name, comment


@cache
def _offline_context() -> Any:
    import c2pa

    offline = {
        "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
        "core": {"allowed_network_hosts": []},
    }
    return c2pa.Context(c2pa.Settings.from_dict(offline))


def _read_credentials(data: bytes, found: Provenance) -> list[str]:
    """Fill in the C2PA fields, and return the source types that intact credentials assert."""
    import c2pa

    try:
        with c2pa.Reader(io.BytesIO(data), context=_offline_context()) as reader:
            store = json.loads(reader.json())
    except c2pa.C2paError.ManifestNotFound:
        return []
    except c2pa.C2paError as error:
        found["c2pa"] = "remote" if "remote" in str(error).lower() else "unreadable"
        return []
    found["c2pa"] = store.get("validation_state", "invalid").lower()
    found["c2pa_problems"] = sorted({status["code"] for status in store.get("validation_status", [])})
    manifests = store.get("manifests", {})
    if issuer := manifests.get(store.get("active_manifest"), {}).get("signature_info", {}).get("issuer"):
        found["c2pa_signer"] = issuer
    # An expired or unknown certificate leaves the claim attached to these pixels; a mismatch does not.
    if any("mismatch" in problem for problem in found["c2pa_problems"]):
        return []
    return _source_types(manifests, store.get("active_manifest"))


def _source_types(manifests: dict[str, Any], active: str | None) -> list[str]:
    """Those of the picture and of the files that it was opened from. Anything else is only a part of it."""
    whole, others = [], dict(manifests)
    while manifest := others.pop(active or "", None):
        for assertion in manifest.get("assertions", []):
            if assertion["label"].startswith("c2pa.actions"):
                whole += [
                    action for action in assertion["data"]["actions"] if action["action"] in _WHOLE_PICTURE
                ]
            elif not assertion["label"].startswith("c2pa.ingredient"):
                whole.append(assertion)
        parents = (i for i in manifest.get("ingredients", []) if i.get("relationship") == "parentOf")
        active = next((parent.get("active_manifest") for parent in parents), None)
    own, anywhere = (_SOURCE_TYPE.findall(json.dumps(part)) for part in (whole, manifests))
    if GENERATED not in own and {GENERATED, PARTLY_GENERATED} & set(anywhere):
        return [PARTLY_GENERATED, *own]
    return own
