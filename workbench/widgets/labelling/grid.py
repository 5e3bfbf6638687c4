"""A page of images on which many are selected and decided at once."""

from dataclasses import asdict

import streamlit as st

from core.errors import FauxlensError
from core.manifest.filters import ImageFilter
from core.review.grid import read_grid, still_matching
from core.workspace import Workspace
from workbench.widgets.labelling.component import open_component
from workbench.widgets.session import undo_prefix
from workbench.widgets.text import literal

PAGE = 84  # whole rows at 3, 4, 6, 7, 12 or 14 columns


@st.fragment
def grid(workspace: Workspace, wanted: ImageFilter, ids: list[int], start: int, total: int) -> None:
    """Show these images, the filter's from `start` on. They stay even if a decision takes them out of it."""
    component, _ = open_component(workspace, "browse")
    place = {"start": start, "total": total}
    try:
        asked = component.mount(
            "grid",
            lambda: asdict(read_grid(workspace, wanted, ids, component.reviewer, undo_prefix())) | place,
            ("turn",),
        )
    except FauxlensError as error:
        st.error(literal(error))
        return
    if asked.turn:
        # Those that left the filter no longer take up places, and counting them would skip unseen images.
        step = still_matching(workspace, wanted, ids) if asked.turn > 0 else -PAGE
        st.query_params["start"] = str(max(0, start + step))
        st.rerun()
