"""Every image, by any filter: where each count leads, and where many are labelled at once."""

import streamlit as st

from core.manifest.filters import OUTCOMES, ImageFilter, count_images, list_images
from core.manifest.labels import LABEL_STATES
from core.manifest.summary import summary
from core.manifest.tables.images import OK
from workbench.widgets import session
from workbench.widgets.filter_bar import (
    facet_pickers,
    other_conditions,
    picker,
    search_box,
    set_params,
    url_filter,
)
from workbench.widgets.labelling.grid import PAGE, grid
from workbench.widgets.links import linked_table, review_link

FACETS = ("label", "split", "generator", "source")


def spaced(name: str) -> str:
    return name.replace("_", " ")


workspace = session.workspace()
wanted = url_filter(workspace)
counts = summary(workspace)
reasons = {status: count for status, count in counts.by("status").most_common() if status != OK}

heading = st.container(horizontal=True, vertical_alignment="center")
with st.container(horizontal=True, vertical_alignment="bottom"):
    facet_pickers(counts, *FACETS)
    search_box()
    with st.popover("More"):
        picker("label_state", [*LABEL_STATES, "reviewed"], words=spaced, width=320)
        picker("model", session.model_names())
        if wanted.model:
            picker("outcome", OUTCOMES, words=spaced)
        picker("format", ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"))
        picker("provenance", ("fake", "real"), words="says {}".format)
        picker("status", ["unusable", "any", *reasons], default=OK)
other_conditions(workspace, wanted, (*FACETS, "search"))

total = count_images(workspace, wanted)
asked = st.query_params.get("start", "")
start = int(asked[:18]) if asked.isdecimal() else 0
if start >= total:
    start = max(0, total - 1) // PAGE * PAGE
images = list_images(workspace, wanted, PAGE, start) if total else []
usable = wanted.status in (OK, "any")

with heading:
    noun = ("image" if usable else "unusable file") + "s" * (total != 1)
    st.subheader(f"{total:,} {noun}", anchor=False, width="stretch")
    if reasons and wanted.status == OK:
        st.page_link(
            "app_pages/browse.py",
            label=f"Unusable files: {sum(reasons.values()):,}",
            icon=":material/broken_image:",
            query_params={"status": "unusable"},
        )
    if total and usable:
        review_link("Review one by one", "filter", wanted)

if not total:
    st.info("No image matches all of these conditions.")
    st.button("Clear the filters", on_click=set_params, kwargs=dict.fromkeys(wanted.to_params()))
elif usable:
    grid(workspace, wanted, [image.image_id for image in images], start, total)
else:
    st.caption("These take no part in anything. Repair or replace one, and the next ingest picks it up.")
    listed = list(reasons.items())[:20]
    linked_table(("Reason", "Files"), [(why, (f"{n:,}", ImageFilter(status=why))) for why, n in listed])
    st.dataframe([{"Reason": image.status, "Path": image.path} for image in images], height="content")
    if total > PAGE:
        with st.container(horizontal=True):
            for label, place in (("Previous", start - PAGE), ("Next", start + PAGE)):
                turn = {"start": str(max(0, place))}
                st.button(
                    label, disabled=not -PAGE < place < total, on_click=st.query_params.update, args=(turn,)
                )
