"""Every image, by any filter: where each count leads, and where many are labelled at once."""

import streamlit as st

from core.errors import UsageError
from core.manifest.attributes import own_columns
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, count_images, list_images
from core.manifest.summary import summary
from core.manifest.tables.images import OK
from core.wording import counted
from workbench.widgets import facets, session
from workbench.widgets.filter_bar import other_conditions, page_start, path_box, url_filter
from workbench.widgets.labelling.grid import PAGE, grid
from workbench.widgets.links import images_link, linked_table, review_link
from workbench.widgets.saved_views import views_menu
from workbench.widgets.search import search_field, searched
from workbench.widgets.text import literal


def clear_filters() -> None:
    st.query_params.clear()
    st.session_state.asked_filters = []


def list_unusable() -> None:
    st.caption("These take no part in anything. Repair or replace one, and the next rescan picks it up.")
    reasons = summary(workspace).by("status").most_common()
    rows = [(why, (f"{count:,}", ImageFilter(status=why))) for why, count in reasons if why != OK]
    linked_table(("Reason", "Files"), rows[:20])
    start = page_start(total, PAGE)
    images = list_images(workspace, wanted, PAGE, start)
    st.dataframe([{"Reason": image.status, "Path": image.path} for image in images], height="content")
    if total > PAGE:
        with st.container(horizontal=True):
            for label, place in (("Previous", start - PAGE), ("Next", start + PAGE)):
                turn = {"start": str(max(0, place))}
                st.button(
                    label, disabled=not -PAGE < place < total, on_click=st.query_params.update, args=(turn,)
                )


workspace = session.workspace()
heading = st.container(horizontal=True, vertical_alignment="center")
filters = st.container(key="filters", gap="xsmall")
try:
    wanted = url_filter(workspace)
    with st.container():  # always there, so that the grid keeps its place and its selection
        listed = searched(workspace, wanted)
    total = count_images(workspace, listed)
except UsageError as error:
    st.error(literal(error))
    st.button("Clear the filters", on_click=clear_filters)
    st.stop()
usable = wanted.status in (OK, "any")
heading.subheader(counted(total, "image" if usable else "unusable file"), anchor=False, width="stretch")

# The grid comes before the filters' counts, so that a decision is acknowledged without waiting for them.
with st.container():
    shown = usable and grid(workspace, listed, total)
    if not shown and not total:
        st.info("No image matches all of these conditions.")
    elif not usable:
        list_unusable()

with reading(workspace) as connection:
    own = {column.key: column for column in own_columns(connection).values()}
with filters:
    with st.container(horizontal=True, gap="xsmall", key="search-row"):
        search_field()
        path_box()
        facets.sort_picker(wanted, own)
        if session.model_names():
            facets.model_picker(wanted)
    with st.container(horizontal=True, gap="xsmall"):
        for name in facets.ALWAYS:
            facets.values_filter(workspace, wanted, name, name.capitalize())
        facets.filter_adder(wanted, own)
    with st.container(horizontal=True, gap="xsmall"):
        controlled = facets.more_filters(workspace, wanted, own)
    other_conditions(workspace, wanted, (*facets.ALWAYS, *controlled, "search", "sort", "model"))
with heading:
    if wanted.status == OK and (broken := count_images(workspace, ImageFilter(status="unusable"))):
        images_link(f":material/broken_image: Unusable files: {broken:,}", ImageFilter(status="unusable"))
    if total and usable:
        review_link("Review one by one", "filter", listed)
    if st.query_params.keys() - {"start", "demo"} or st.session_state.asked_filters:
        st.button("Clear the filters", on_click=clear_filters, type="tertiary", icon=":material/close:")
    views_menu(workspace)
