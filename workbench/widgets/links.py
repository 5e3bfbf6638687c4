"""From any number to the images behind it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import streamlit as st

from core.manifest.filters import ImageFilter

if TYPE_CHECKING:
    import plotly.graph_objects as go

BROWSE = "app_pages/browse.py"


def images_link(label: str, wanted: ImageFilter) -> None:
    """A link that opens these images. `label` is Markdown: pass users' text through `literal`."""
    st.page_link(BROWSE, label=label, query_params=wanted.to_params())


def linked_chart(figure: "go.Figure", targets: Sequence[Sequence[ImageFilter]], key: str) -> None:
    """A Plotly chart on which a click opens the images of a bar or marker: `targets[trace][point]`."""
    figure.update_layout(clickmode="event+select", dragmode=False)
    event = st.plotly_chart(
        figure, key=key, on_select="rerun", selection_mode="points", config={"displayModeBar": False}
    )
    for point in event.selection.points:
        if point["curve_number"] < len(targets):
            st.switch_page(
                BROWSE, query_params=targets[point["curve_number"]][point["point_index"]].to_params()
            )
