"""A page of images on which many are selected and decided at once."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from core.errors import FauxlensError
from core.manifest.filters import ImageFilter, list_images
from core.review.grid import all_matching, read_grid
from core.workspace import Workspace
from workbench.widgets.filter_bar import page_start
from workbench.widgets.labelling.component import LabellingComponent, open_component
from workbench.widgets.session import undo_prefix

PAGE = 84  # whole rows at 3, 4, 6, 7, 12 or 14 columns


def grid(workspace: Workspace, wanted: ImageFilter, total: int) -> bool:
    """Show the URL's page of these images, and say whether it has any.

    The page keeps its tiles even if a decision takes them out of the filter, so that it can be undone.
    """
    component, new = open_component(workspace, "browse")
    place, state = st.query_params.to_dict(), st.session_state
    if new or state.get("grid_place") != place or not state.grid_ids:
        state.grid_place, state.grid_start, state.grid_all = place, page_start(total, PAGE), None
        state.grid_ids = [image.image_id for image in list_images(workspace, wanted, PAGE, state.grid_start)]
    if not state.grid_ids:
        return False

    def data() -> dict[str, object]:
        page = read_grid(workspace, wanted, state.grid_ids, component.reviewer, undo_prefix())
        state.grid_matching = page.matching
        return asdict(page) | {"start": state.grid_start, "total": total, "all": state.grid_all}

    component.mount("grid", data, turn=partial(_turn, component), all=partial(_select_all, component, wanted))
    return True


def _turn(component: LabellingComponent) -> None:
    # Those that left the filter no longer take up places, and counting them would skip unseen images.
    step = st.session_state.grid_matching if st.session_state[component.key].turn > 0 else -PAGE
    st.query_params["start"] = str(max(0, st.session_state.grid_start + step))
    st.session_state.grid_place = None


def _select_all(component: LabellingComponent, wanted: ImageFilter) -> None:
    """The browser knows its own request by the token that it sent."""
    try:
        token = st.session_state[component.key].all
        st.session_state.grid_all = asdict(all_matching(component.workspace, wanted)) | {"token": token}
    except FauxlensError as error:
        component.tell(str(error))
