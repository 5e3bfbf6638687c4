"""Add a folder or a public set, and start the flow."""

import streamlit as st

from core.datasets.roots import list_roots
from workbench.guard import allowed_path
from workbench.widgets import session
from workbench.widgets.downloads import download_form
from workbench.widgets.jobs import job_button, job_panel

LABELLING = {"By their folders or a table": "", "All real": "real", "All fake": "fake"}

st.title("Add images")
if session.in_demo():
    st.info("The demo never mixes with your images. Switch to your own to add some.")
    st.stop()
job_panel()
own, public = st.tabs(["Your own", "A public data set"])

with public:
    download_form()

with own:
    st.caption(
        "Fauxlens reads files where they are and never changes them. Folders named like `real/<source>` and "
        "`fake/<generator>` give their labels; images with no label are kept for review."
    )
    folder = st.text_input(
        "Folder, zip archive or Parquet file", placeholder="A path on the workbench's machine"
    )
    options = {"label": LABELLING[st.radio("Labels", list(LABELLING), horizontal=True)]}
    with st.expander("Label table and origin"):
        left, right = st.columns(2)
        table = left.text_input(
            "Label table", help="CSV, TSV, xlsx or Parquet, with `path` and `label` columns."
        )
        options["fake-value"] = right.text_input(
            "Value that means fake", help="Only where labels are numbers."
        )
        options["generator"] = left.text_input("Generator of the fakes")
        options["source"] = right.text_input("Source")
    if table.strip():
        options["labels"] = str(allowed_path(table))
    arguments = [f"--{name}={value.strip()}" for name, value in options.items() if value.strip()]
    if st.checkbox(
        "Files come and go in this folder",
        help="The folder may be empty. Each image that is reviewed is copied into the workspace, so that it "
        "stays usable after its file is deleted.",
    ):
        arguments.append("--rotating")
    path = allowed_path(folder) if folder.strip() else None
    if path and not path.exists():
        st.warning("There is no folder or file at that path.")
    ready = path is not None and path.exists()
    with st.container(horizontal=True):
        job_button("Add, check and train", ["run", *arguments, str(path)], "run", disabled=not ready)
        job_button("Only add", ["ingest", *arguments, str(path)], "ingest", primary=False, disabled=not ready)

    if roots := list_roots(session.current()):
        st.subheader("Already added")
        described = {
            path: ", ".join(f"{k}: {v}" for k, v in own.given().items()) for path, own in roots.items()
        }
        st.dataframe({"Path": list(described), "Options": list(described.values())}, hide_index=True)
        job_button("Rescan for changes", ["ingest"], "rescan", primary=False)
        st.page_link("app_pages/overview.py", label="See the findings on Home", icon=":material/home:")
