"""Images placed by their looks. A lasso opens the ones inside it."""

from collections import defaultdict
from math import ceil

import plotly.graph_objects as go
import streamlit as st
from plotly.colors import qualitative

from core.manifest.filters import NONE
from core.manifest.inputs import digest
from core.palette import COLOURS
from core.review.similarity import MAP_POINTS, map_points, map_result
from workbench.widgets import session
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.links import images_button
from workbench.widgets.results import out_of_date

PREVIEW = 12

workspace = session.workspace()
model = next(iter(session.model_names()), None)
stored = map_result(workspace).read()
points = map_points(workspace, stored.value, model) if stored else []

st.title("Map")
job_panel()
if not (stored and points):
    st.info(
        f"There is no map yet. It places up to {MAP_POINTS:,} images so that alike ones lie together, "
        "and finds each image's nearest training images. That takes up to a few minutes."
    )
    job_button("Make the map", ["review", "map"], "map")
    st.stop()

if not stored.current:
    out_of_date("Update the map", ["review", "map"])
st.markdown(
    f"**{len(points):,} images**, placed so that those that look alike lie together. A region of one colour "
    "may be a subject or style that only one class has."
)
with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
    choices = ["label", "origin", "split", *(["score"] if model else [])]
    colour = st.segmented_control(
        "Colour by", choices, default="label", required=True, key="colour", bind="query-params"
    )
    if stored.current:  # features that were cached since can still add to the map and the index
        job_button("Update the map", ["review", "map"], "map", primary=False)

groups = defaultdict(list)
for image, x, y in points:
    names = {"label": image.label, "origin": image.generator or image.source, "split": image.split}
    groups[names.get(colour) or NONE].append((image, x, y))
figure = go.Figure()
for index, name in enumerate(sorted(groups)):
    images, xs, ys = zip(*groups[name], strict=True)
    marker = {"color": qualitative.T10[index % 10], "symbol": index // 10 % 5, "size": 7, "opacity": 0.8}
    if colour == "label":
        marker["color"] = COLOURS.get(name, COLOURS[None])
    elif colour == "score":
        scale = [COLOURS["real"], "#cccccc", COLOURS["fake"]]
        marker |= {"color": [i.probability for i in images], "colorscale": scale, "cmin": 0, "cmax": 1}
        marker["colorbar"] = {"title": "fake", "tickformat": ".0%"}
    figure.add_scatter(
        x=xs,
        y=ys,
        mode="markers",
        marker=marker,
        name=name.replace("&", "&amp;").replace("<", "&lt;"),
        customdata=[[image.image_id] for image in images],
        hoverinfo="name" if colour != "score" else "none",
    )
figure.update_layout(
    dragmode="lasso", height=480, margin={"l": 0, "r": 0, "t": 30, "b": 0}, hoverlabel_namelength=-1
)
figure.update_xaxes(visible=False).update_yaxes(visible=False)
key = f"map-{digest(colour, [point[1:] for point in points[:20]])}"
chart, preview = st.columns((2, 1))
event = chart.plotly_chart(figure, key=key, on_select="rerun", config={"displaylogo": False})

inside = {point["customdata"][0] for point in event.selection.points}
with preview:
    if chosen := [image for image, _, _ in points if image.image_id in inside]:
        ids = [image.image_id for image in chosen]
        images_button(
            f"Browse and label these {len(ids):,}", workspace, ids, "A region of the map", key="region"
        )
        gallery(workspace, chosen[:: ceil(len(chosen) / PREVIEW)])
    else:
        st.info("Draw around any points to see their images.")
