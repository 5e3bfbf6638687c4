"""Add a folder or a public set, and look after the folders that have been added."""

import streamlit as st

from core.datasets.roots import list_roots
from workbench.widgets import session
from workbench.widgets.add_form import add_form
from workbench.widgets.downloads import download_form
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.roots import show_roots

st.title("Add images")
if session.in_demo():
    st.info("The demo never mixes with your images. Switch to your own to add some.")
    st.stop()
job_panel()
own, public = st.tabs(["Your own", "A public data set"])
with public:
    download_form()
with own:
    add_form()

if roots := list_roots(session.current()):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Already added", anchor=False)
        st.page_link("app_pages/overview.py", label="See the findings on Home", icon=":material/home:")
        job_button("Rescan for changes", ["ingest"], "rescan", primary=False)
    show_roots(roots)
