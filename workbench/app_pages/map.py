"""Images placed by their looks. A lasso opens the ones inside it, and the URL keeps the lasso."""

from dataclasses import replace
from math import ceil

import streamlit as st

from core.manifest.attributes import own_columns
from core.manifest.database import reading
from core.reporting import map as view
from core.review.similarity import map_result, map_view
from core.wording import counted
from workbench.widgets import facets, session
from workbench.widgets.filter_bar import choose, other_conditions, set_params, url_filter
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.links import images_button
from workbench.widgets.search import offer_indexing

PREVIEW = 12


def keep_lasso() -> None:
    selection = st.session_state.map.selection
    for lasso in selection.lasso[-1:]:
        set_params(lasso=view.lasso_text(lasso["x"], lasso["y"]))


workspace = session.workspace()
st.title("Map")
job_panel()
if not (stored := map_result(workspace).read()):
    st.info("There is no map yet. It places images so that alike ones lie together, and takes a few minutes.")
    job_button("Make the map", ["review", "map"], "map")
    st.stop()

wanted = url_filter(workspace, "colour", "lasso")
model = wanted.model or next(iter(session.model_names()), None)
shown = map_view(workspace, stored.value, replace(wanted, model=model))
with reading(workspace) as connection:
    colours = {name: name for name in ("label", "origin", "split", *["score"] * bool(model))}
    colours |= {column.key: column.name for column in own_columns(connection).values()}

st.markdown(
    f"**{view.coverage(shown)}** Images that look alike lie together, so a region of one colour may be a "
    "subject or style that only one class has."
)
offer_indexing(shown.unindexed, "shown")
with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
    colour = choose("colour", colours, lambda name: colours[name])
    for name in facets.ALWAYS:
        facets.values_filter(workspace, wanted, name, name.capitalize())
other_conditions(workspace, wanted, facets.ALWAYS)

lasso = view.parse_lasso(st.query_params.get("lasso", ""))
chart, preview = st.columns((2, 1))
chart.plotly_chart(
    view.figure(workspace, shown, colour, lasso),
    key="map",
    on_select=keep_lasso,
    selection_mode="lasso",
    config={"displaylogo": False},
)
with chart:
    tip = "New images are placed beside the nearest earlier ones. A new layout gives new subjects room."
    job_button("Lay out the map again", ["review", "map"], "layout", primary=False, tip=tip)
with preview:
    if chosen := view.inside(shown, lasso):
        ids, label = [image.image_id for image in chosen], f"Browse and label {counted(len(chosen), 'image')}"
        images_button(label, workspace, ids, "A region of the map", key="region")
        gallery(workspace, chosen[:: ceil(len(chosen) / PREVIEW)])
    else:
        st.info("Draw around any points to see their images.")
    if len(lasso):
        st.button("Remove the lasso", on_click=set_params, kwargs={"lasso": None}, type="tertiary")
