"""Saving the filter in the URL under a name, and opening it again."""

import streamlit as st

from core.errors import UsageError
from core.manifest.saved_views import delete_view, save_view, saved_views
from core.workspace import Workspace
from workbench.widgets.links import BROWSE
from workbench.widgets.text import literal


def views_menu(workspace: Workspace) -> None:
    params = {name: value for name, value in st.query_params.items() if name not in ("start", "demo")}
    with st.popover("Views", icon=":material/bookmark:"):
        listed = st.container()
        with st.form("save-view", clear_on_submit=True, border=False):
            name = st.text_input(
                "Name for this view", help="A view shows the images that match its filter now."
            )
            if st.form_submit_button("Save the view"):
                try:
                    save_view(workspace, name, params)
                except UsageError as error:
                    st.error(literal(error))
        for name, query in saved_views(workspace).items():
            with listed.container(horizontal=True, wrap=False, vertical_alignment="center"):
                st.page_link(BROWSE, label=literal(name), query_params=query, width="stretch")
                st.button(
                    "Delete", f"view-{name}", on_click=delete_view, args=(workspace, name), type="tertiary"
                )
