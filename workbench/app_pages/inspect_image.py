"""One image under the lens: a dropped file, or one from the workspace."""

import base64
import hashlib

import streamlit as st

from core.errors import FauxlensError, UnreadableImageError
from core.imaging import display, loader
from core.manifest.filters import ImageFilter, list_images
from core.manifest.pictures import content_bytes
from core.models.model import Model
from core.models.registry import STARTER
from workbench.pictures import picture_url
from workbench.widgets import session
from workbench.widgets.evidence import Evidence, load_model, show_evidence
from workbench.widgets.text import literal

MOST_MATCHES = 50
SMALL_SIDE = 200  # below this, pixels are shown as squares, not smoothed

workspace = session.current()


def choose_model() -> Model | None:
    """Any of the workspace's models, or the starter. One that cannot load leaves the rest of the page."""
    names = session.model_names() if workspace.exists() else []
    name = st.selectbox("Model", list(dict.fromkeys([*names, STARTER])), key="model", bind="query-params")
    try:
        return load_model(workspace, name)
    except FauxlensError as error:
        st.warning(f"No score: {literal(error)}")
        return None


def choose_stored() -> tuple[str, str] | None:
    """The path and SHA-256 of the workspace image that was chosen. A link can give its path as `search`."""
    search = st.text_input(
        "Or find one in the workspace", placeholder="Part of its path", key="search", bind="query-params"
    )
    rows = list_images(workspace, ImageFilter(search=search or None), MOST_MATCHES)
    paths = {row.path: row.sha256 for row in rows}
    path = st.selectbox(
        "Image",
        list(paths),
        index=0 if search else None,
        format_func=lambda path: "/".join(path.split("/")[-3:]),
        placeholder="Choose an image" if paths else "No path contains that",
        label_visibility="collapsed",
    )
    return (path, paths[path]) if path else None


st.title("Inspect")
drop, find = st.columns(2)
with drop:
    uploads = st.file_uploader("Drop images; they are not kept", accept_multiple_files=True)
with find:
    stored = choose_stored() if workspace.exists() and not uploads else None
    if len(uploads) > 1:
        uploads = [st.selectbox("Image", uploads[::-1], format_func=lambda upload: upload.name)]

if uploads:
    name, data = uploads[0].name, uploads[0].getvalue()
elif stored:
    name, data = stored[0], content_bytes(workspace, stored[1])
else:
    st.info("Drop or choose an image to see its score and the evidence behind it.")
    st.stop()
try:
    picture = loader.decode(data)
except UnreadableImageError as error:
    st.error(f"{literal(name)} cannot be inspected: {literal(error)}.")
    st.stop()

sha256 = hashlib.sha256(data).hexdigest()
if uploads:
    body, media_type = display.original(data)
    url = f"data:{media_type};base64,{base64.b64encode(body).decode()}"
else:
    url = picture_url(workspace, sha256, "original")
rendering = "pixelated" if max(picture.image.size) < SMALL_SIDE else "auto"
shown, scored = st.columns(2)
style = f"width: 100%; height: 380px; object-fit: contain; background: #8881; image-rendering: {rendering}"
shown.html(f'<img src="{url}" alt="The inspected image" style="{style}">')
quality = f" at quality {picture.jpeg_quality}" if picture.jpeg_quality else ""
shown.caption(f"{literal(name)} · {picture.width} × {picture.height} · {picture.format}{quality}")
with scored:
    model = choose_model()
    Evidence(picture, model, sha256, data).verdict()
show_evidence(picture, model, key=sha256, data=data)
