"""The evidence about one image: a dropped file, or one from the workspace, which the URL names."""

import base64
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

import streamlit as st

from core.audits.case import Case, case_of_bytes, gather_case
from core.errors import FauxlensError, UnreadableImageError
from core.imaging import display, loader
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, ImageRow, images_query, list_images
from core.manifest.pictures import content_bytes
from core.manifest.tables.images import Content, Image
from core.models.model import Model
from core.models.registry import STARTER
from core.reporting.case_file import case_file_name, case_html
from workbench.pictures import picture_url
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.evidence import Evidence, load_model, show_evidence
from workbench.widgets.filter_bar import choose, set_params
from workbench.widgets.links import BROWSE
from workbench.widgets.text import literal

MOST_MATCHES = 50
SMALL_SIDE = 200  # below this, pixels are shown as squares, not smoothed

workspace = session.current()


def choose_model() -> Model | None:
    """Any of the workspace's models, or the starter. One that cannot load leaves the rest of the page."""
    names = session.model_names() if workspace.exists() else []
    name = choose("model", dict.fromkeys([*names, STARTER]))
    try:
        return load_model(workspace, name)
    except FauxlensError as error:
        st.warning(f"No score: {literal(error)}")
        return None


def choose_stored() -> ImageRow | None:
    """The workspace image that the URL names by its id as `image`, or by part of its path as `search`."""
    search, asked = st.query_params.get("search", ""), st.query_params.get("image", "")
    key = f"search-{search}"
    st.text_input(
        "Or find one in the workspace",
        search,
        placeholder="Part of its path",
        key=key,
        on_change=lambda: set_params(search=st.session_state[key], image=None),
    )
    rows = {
        str(r.image_id): r for r in list_images(workspace, ImageFilter(search=search or None), MOST_MATCHES)
    }
    if asked and asked not in rows:
        with reading(workspace) as connection:
            row = connection.execute(images_query().where(Image.id == asked, Content.id.is_not(None))).first()
        if row is None:
            st.warning(f"The workspace has no readable image with the id {literal(asked)}.")
        rows |= {asked: row} if row else {}
    if chosen := asked or (next(iter(rows), "") if search else ""):
        st.query_params["image"] = chosen
    st.selectbox(
        "Image",
        list(rows),
        index=list(rows).index(chosen) if chosen in rows else None,
        format_func=lambda image: "/".join(rows[image].path.split("/")[-3:]),
        placeholder="Choose an image" if rows else "No path contains that",
        label_visibility="collapsed",
        key=f"image-{search}-{chosen}",
        on_change=lambda: set_params(image=st.session_state[f"image-{search}-{chosen}"]),
    )
    return rows.get(chosen)


def case_button(name: str, gather: Callable[[str | None], Case]) -> None:
    """Unless the user chose a model, the case is about the champion that first scored the image."""
    model = st.query_params.get("model")
    download_button(
        "Download the case file",
        lambda: case_html(workspace, gather(model)),
        case_file_name(name),
        "text/html",
        tip="One HTML file for an appeal: the image, its stored scores, the evidence and the decisions.",
    )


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
    try:
        name, data = stored.path, content_bytes(workspace, stored.sha256)
    except UnreadableImageError:
        st.warning("The file has gone or changed since it was added. Its case file still has its record.")
        case_button(stored.path, partial(gather_case, workspace, stored.image_id))
        st.stop()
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
    with st.container(horizontal=True, vertical_alignment="center"):
        if model or stored:
            case_button(name, partial(case_of_bytes, workspace, PurePath(name).name, data))
        if stored:
            st.page_link(
                BROWSE, label="Find similar", icon=":material/search:", query_params={"like": stored.image_id}
            )
show_evidence(picture, model, key=sha256, data=data)
