"""The map as a figure, and the lasso that is drawn on it."""

from collections.abc import Sequence
from math import ceil

import cv2
import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from core.manifest.attributes import NONE, PREFIX
from core.manifest.bins import bin_names
from core.manifest.database import reading
from core.manifest.filters import ImageRow
from core.palette import COLOURS
from core.reporting.charts import plain
from core.review.similarity import MapView
from core.stats.estimate import Array
from core.wording import counted
from core.workspace import Workspace

MOST_CORNERS = 80  # of a lasso, which keeps its URL under 1,000 characters


def coverage(view: MapView) -> str:
    """How much of the filter the map shows."""
    if len(view.points) == view.matching:
        return f"The map shows {'all ' * (view.matching > 1)}{counted(view.matching, 'image')}."
    sampled = "a random " * (len(view.points) < view.matching - view.unindexed)
    return f"The map shows {sampled}{len(view.points):,} of {counted(view.matching, 'image')}."


def lasso_text(xs: Sequence[float], ys: Sequence[float]) -> str:
    corners = list(zip(xs, ys, strict=True))[:: ceil(len(xs) / MOST_CORNERS) or 1]
    return "_".join(f"{number:.4g}" for corner in corners for number in corner)


def parse_lasso(text: str) -> Array:
    """The corners, as rows of x and y; none if the text is no lasso."""
    try:
        corners = np.array(text.split("_"), float).reshape(-1, 2)
    except ValueError:
        return np.zeros((0, 2))
    return corners if len(corners) > 2 and np.isfinite(corners).all() else corners[:0]


def inside(view: MapView, lasso: Array) -> list[ImageRow]:
    outline = lasso.astype(np.float32)
    return [
        image
        for image, x, y in view.points
        if len(lasso) and cv2.pointPolygonTest(outline, (x, y), False) > 0
    ]


def figure(workspace: Workspace, view: MapView, colour: str, lasso: Array) -> go.Figure:
    """`colour` is `label`, `origin`, `split`, `score` or `column.NAME`."""
    names, legend = _legend(workspace, [point[0] for point in view.points], colour)
    drawn = go.Figure()
    for index, name in enumerate(legend):
        images, xs, ys = zip(
            *(p for p, own in zip(view.points, names, strict=True) if own == name), strict=True
        )
        marker = {"color": qualitative.T10[index % 10], "symbol": index // 10 % 5, "size": 7, "opacity": 0.8}
        if colour == "label" or name == NONE:
            marker["color"] = COLOURS.get(name, COLOURS[None])
        elif colour == "score":
            scale = [COLOURS["real"], "#cccccc", COLOURS["fake"]]
            marker |= {"color": [i.probability for i in images], "colorscale": scale, "cmin": 0, "cmax": 1}
            marker["colorbar"] = {"title": "fake", "tickformat": ".0%"}
        drawn.add_scatter(x=xs, y=ys, mode="markers", marker=marker, name=plain(name), hoverinfo="name")
    if len(lasso):
        path = "M" + "L".join(f"{x},{y}" for x, y in lasso) + "Z"
        drawn.add_shape(
            type="path", path=path, line={"color": "#1d9a9a", "width": 2}, fillcolor="#1d9a9a", opacity=0.3
        )
    drawn.update_layout(dragmode="lasso", height=480, margin={"l": 0, "r": 0, "t": 30, "b": 0})
    drawn.update_layout(hoverlabel_namelength=-1, showlegend=colour != "score", uirevision="map")
    return drawn.update_xaxes(visible=False).update_yaxes(visible=False)


def _legend(workspace: Workspace, images: list[ImageRow], colour: str) -> tuple[list[str], list[str]]:
    """Each image's entry in the legend, and the entries in order."""
    if colour.startswith(PREFIX):
        with reading(workspace) as connection:
            return bin_names(connection, colour, [image.image_id for image in images])
    names = [_entry(image, colour) or NONE for image in images]
    return names, sorted(set(names))


def _entry(image: ImageRow, colour: str) -> str | None:
    scored = None if image.probability is None else "scored"
    entries = {"label": image.label, "origin": image.generator or image.source, "split": image.split}
    return (entries | {"score": scored})[colour]
