"""The script behind every page: the menu, the sidebar, and errors shown as messages."""

from pathlib import Path

import streamlit as st

from core.errors import FauxlensError
from workbench.widgets import session
from workbench.widgets.jobs import job_panel, show_message

MENU = {
    "": [("overview", "Home", "home")],
    "Data": [
        ("add_images", "Add images", "add_photo_alternate"),
        ("browse", "Browse", "grid_view"),
        ("clusters", "Clusters", "filter_none"),
        ("shortcuts", "Shortcuts", "alt_route"),
        ("map", "Map", "scatter_plot"),
    ],
    "Review": [
        ("review", "Review", "keyboard"),
        ("triage_summary", "Triage summary", "summarize"),
        ("inspect_image", "Inspect", "image_search"),
    ],
    "Audits": [
        ("evaluation", "Evaluation", "analytics"),
        ("themes", "Error themes", "category"),
        ("calibration", "Calibration", "tune"),
        ("generators", "Generators", "grid_on"),
        ("robustness", "Robustness", "blur_on"),
        ("lightness", "Lightness", "contrast"),
        ("compare", "Compare", "compare_arrows"),
    ],
    "Operations": [("models", "Models", "deployed_code"), ("sql", "SQL", "database")],
}

# An emoji, because the browser would fetch a Material icon for the tab from Google.
st.set_page_config(page_title="Fauxlens", page_icon="🔍", layout="wide", initial_sidebar_state=220)
page = st.navigation(
    {
        section: [
            st.Page(f"app_pages/{name}.py", title=title, icon=f":material/{icon}:")
            for name, title, icon in pages
        ]
        for section, pages in MENU.items()
    },
    expanded=True,
)
st.html(Path(__file__).with_name("layout.css"))
st.session_state.has_job_panel = False
try:
    session.sidebar()
    if page.url_path != "review":
        session.leave_review()
    page.run()
except FauxlensError as error:
    show_message(error, "error", st.error)
    if not st.session_state.has_job_panel:
        job_panel()
