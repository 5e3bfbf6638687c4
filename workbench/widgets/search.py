"""Search by a text or by an example. The URL holds the query, as `text` or as `like` with an image's id."""

from dataclasses import replace

import streamlit as st

from core.curation.search.query import search
from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, images_query
from core.manifest.subsets import save_subset
from core.manifest.tables.images import Image
from core.wording import counted
from core.workspace import Workspace
from workbench.widgets.filter_bar import set_params
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.text import literal

NEAREST = 252  # three pages of Browse


def search_field() -> None:
    text = st.query_params.get("text", "")
    key = f"filter-text-{text}"
    st.text_input(
        "Search by what images show",
        text,
        key=key,
        placeholder="wedding photo with soft light",
        icon=":material/search:",
        on_change=lambda: set_params(text=st.session_state[key].strip(), like=None, sort=None),
    )


def searched(workspace: Workspace, wanted: ImageFilter) -> ImageFilter:
    """The filter, narrowed to the images nearest to the URL's query, under a line that says so."""
    text, like = st.query_params.get("text", "").strip(), st.query_params.get("like", "")
    if not (text or like):
        st.session_state.pop("last_search", None)
        return wanted
    if like and not (like.isdecimal() and len(like) <= 18):
        raise UsageError(f"The parameter like must be an image's id, not {like!r}.")
    example = int(like) if like else None
    # The result is kept, so that a decision which takes an image out of the filter does not move the tiles.
    asked, (last, found) = (
        (workspace, wanted, text, example),
        st.session_state.get("last_search", (None, None)),
    )
    if asked != last or found.unindexed:
        with st.spinner("Searching"):
            found = search(workspace, text, like=example, wanted=wanted, limit=NEAREST, update=False)
        st.session_state.last_search = asked, found
    about = f"“{text}”" if example is None else _file_name(workspace, example)
    with st.container(horizontal=True, vertical_alignment="center"):
        nearest = f"The nearest {len(found.matches):,} of {counted(found.searched, 'image')}"
        st.markdown(f"{nearest} to **{literal(about)}**", width="content")
        clear = {"text": None, "like": None}
        st.button(
            "End the search", on_click=set_params, kwargs=clear, type="tertiary", icon=":material/close:"
        )
    offer_indexing(found.unindexed, "searched")
    # A list outlives `forget`, so its title names no file.
    title = f"Nearest to {about if example is None else f'image {example}'}"
    listed = save_subset(workspace, (match.image_id for match in found.matches), title)
    return replace(wanted, subset=listed.subset)


def offer_indexing(unindexed: int, done: str) -> None:
    """Say how many images could not be `done`, with the button that adds them."""
    if unindexed:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"{counted(unindexed, 'image is', 'images are')} not indexed yet, and not {done}.")
            job_button("Index new images", ["index"], "index")
        if not st.session_state.get("has_job_panel"):
            job_panel()


def _file_name(workspace: Workspace, image_id: int) -> str:
    with reading(workspace) as connection:
        return str(
            connection.execute(images_query().where(Image.id == image_id)).one().path.rpartition("/")[2]
        )
