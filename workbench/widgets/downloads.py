"""The form that downloads a public data set as a background job."""

import streamlit as st

from core.datasets.downloads.catalogue import SETS
from core.datasets.downloads.download import default_folder
from workbench.guard import allowed_path
from workbench.widgets import session
from workbench.widgets.commands import without_commands
from workbench.widgets.jobs import job_button, kept
from workbench.widgets.text import literal

FIRST_LIMIT = 2000  # enough to train on, and minutes to fetch


def download_form() -> None:
    name = st.selectbox("Data set", SETS, format_func=lambda name: SETS[name].title, **kept("download-name"))
    entry, arguments, table = SETS[name], ["download", name], None
    st.caption(f"**Role:** {entry.role} · **Size:** {entry.size} · **Terms:** {entry.terms}")
    if entry.options.split:
        st.caption(f"Held out as `{entry.options.split}`: models are measured on it and never trained on it.")
    if entry.table:
        title, _ = without_commands(f"Path of {entry.table}")
        typed = st.text_input(title, **kept(f"download-table-{name}"))
        table = allowed_path(typed) if typed.strip() else None
        arguments.append(f"--table={table}")
    if entry.images:
        limit = st.number_input(
            "Most images to fetch",
            min_value=2,
            value=None if entry.table else FIRST_LIMIT,
            step=500,
            placeholder="All",
            help="As many real as fake. Leave it empty for all; raise it later to add more.",
            width=240,
            **kept(f"download-limit-{name}"),
        )
        arguments += [f"--limit={limit}"] if limit else []

    def command() -> list[str] | None:
        if entry.table and not (table and table.is_file()):
            notes.warning("Type the path of an existing table first.")
            return None
        return arguments

    folder = default_folder(session.current(), name)
    buttons, notes = st.container(horizontal=True), st.container()
    with buttons:
        job_button(f"Download {name}", command, "download", icon=":material/download:")
        if folder.exists():
            job_button("Verify the files", ["download", name, "--verify"], "download-verify", primary=False)
        if folder.exists() and entry.images and session.current().exists():
            job_button("Rescan, check and train", ["run"], "download-run", primary=False)
    st.caption(f"Files go to {literal(folder)}. A download that was stopped resumes when you start it again.")
