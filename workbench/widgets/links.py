"""From any number to the images behind it."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlencode

import streamlit as st

from core.manifest.filters import ImageFilter
from core.manifest.subsets import save_subset
from core.reporting.blocks import Cell
from core.workspace import Workspace
from workbench.widgets.session import in_demo

if TYPE_CHECKING:
    import plotly.graph_objects as go

BROWSE = "app_pages/browse.py"
REVIEW = "app_pages/review.py"
_TABLE_STYLE = """<style>
.linked {display: block; overflow-x: auto; border-collapse: collapse; font-size: 14px}
.linked :is(th, td) {padding: 5px 14px; border-bottom: 1px solid #8883; text-align: right}
@media (width < 640px) {.linked td {white-space: nowrap}}
.linked a {color: inherit; text-decoration: underline dotted; text-underline-offset: 3px}
.linked a:hover {text-decoration-style: solid}
.linked :is(th, td):first-child {min-width: 6em; text-align: left; padding-left: 0}
</style>"""


def images_link(label: str, wanted: ImageFilter) -> None:
    """A link that opens these images. `label` is Markdown: pass users' text through `literal`."""
    st.page_link(BROWSE, label=label, query_params=wanted.to_params())


def review_link(label: str, queue: str, wanted: ImageFilter | None = None) -> None:
    """A link that opens a review queue, narrowed to these images."""
    params = {"queue": queue} | (wanted.to_params() if wanted else {})
    st.page_link(REVIEW, label=label, icon=":material/keyboard:", query_params=params)


def images_url(wanted: ImageFilter) -> str:
    """The address of these images, relative to any page."""
    return "browse?" + urlencode(wanted.to_params() | ({"demo": "1"} if in_demo() else {}))


def open_images(wanted: ImageFilter) -> NoReturn:
    st.switch_page(BROWSE, query_params=wanted.to_params())


def images_button(label: str, workspace: Workspace, ids: Iterable[int], title: str, *, key: str) -> None:
    """A button that opens any list of images."""
    if st.button(label, key=key, icon=":material/grid_view:"):
        open_images(save_subset(workspace, ids, title))


def linked_table(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A small table of plain text, in which a `(text, filter)` cell opens its images."""
    head = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{_cell(cell)}</td>' for cell in row)}</tr>" for row in rows)
    st.html(f"{_TABLE_STYLE}<table class='linked'><tr>{head}</tr>{body}</table>")


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    return f'<a href="{escape(images_url(cell[1]))}" target="_self">{escape(cell[0])}</a>'


def linked_chart(figure: "go.Figure", targets: Sequence[Sequence[ImageFilter]], key: str) -> None:
    """A Plotly chart on which a click opens the images of a bar or marker: `targets[trace][point]`."""
    figure.update_layout(clickmode="event+select", dragmode=False)
    event = st.plotly_chart(
        figure, key=key, on_select="rerun", selection_mode="points", config={"displayModeBar": False}
    )
    for point in event.selection.points:
        if point["curve_number"] < len(targets):
            open_images(targets[point["curve_number"]][point["point_index"]])
