"""The form that adds a folder. It keeps its values until a job has succeeded with them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from core.datasets.declared import IGNORE, OWN, ROLES
from core.datasets.folder_names import subfolder_names
from core.datasets.roots import RootOptions, list_roots
from core.datasets.tables import table_headers
from core.errors import FauxlensError
from core.storage.locations import is_absent, is_url
from workbench.locations import allowed_location
from workbench.widgets import session
from workbench.widgets.jobs import has_finished, job_button, kept
from workbench.widgets.roots import describe_options
from workbench.widgets.text import literal

LABELLING = {"By their folders or a table": None, "All real": "real", "All fake": "fake"}
MEANING_TITLES = {
    "real": "Real images",
    "fake": "Fake images",
    IGNORE: "Not to be added",
    "train": "Training",
    "val": "Validation",
    "test": "Test",
}
FIELD_WIDTH = 215


def add_form() -> None:
    """No control comes, goes or is disabled as one types, so a click straight after typing always lands."""
    st.session_state.add_round = st.session_state.get("add_round", 0) + has_finished("run", "ingest")
    st.caption(
        "Fauxlens reads files where they are and never changes them. Folders named like `real/<source>` and "
        "`fake/<generator>` give their labels. Images with no label are kept for review."
    )
    typed = _text(
        "Folder, zip archive or Parquet file",
        placeholder="A path on the workbench's machine, or s3://bucket/prefix",
    )
    path = allowed_location(typed) if typed else None
    label = LABELLING[st.radio("Labels", list(LABELLING), horizontal=True, **_kept("labels"))]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        source = _text("Source", placeholder="Optional", width=FIELD_WIDTH)
        generator = _text("Generator of the fakes", disabled=label == "real", width=FIELD_WIDTH)
        rotating = st.checkbox(
            "Files come and go in this folder",
            help="The folder may be empty. Each image that is reviewed is copied into the workspace, so that "
            "it stays usable after its file is deleted.",
            **_kept("rotating"),
        )
    with st.expander("Label table"):
        table = _table_options()
    with st.expander("Other names for labels and splits"):
        means = _meanings(path)
    options = RootOptions(
        label=label,
        source=source,
        generator=None if label == "real" else generator,
        rotating=rotating or None,
        means=means or None,
        **table,
    )
    buttons, notes = st.container(horizontal=True), st.container()
    if options.given():
        notes.caption(f"It will be added with these options. {literal(describe_options(options))}")
    remembered = list_roots(session.current()).get(path) if path else None
    if remembered and remembered.given():
        notes.caption(
            "It has been added before, and keeps those of its options that you do not replace. "
            + literal(describe_options(remembered))
        )

    def command(verb: str) -> list[str] | None:
        if path is None:
            notes.warning("Type the path of a folder first.")
        elif is_absent(path):
            notes.warning("There is no folder or file at that path.")
        elif remembered and remembered.label and not label:
            notes.warning(f"It is labelled all {remembered.label}. Use **Undo its options** below first.")
        else:
            return [verb, *_arguments(options), path]
        return None

    with buttons:
        job_button("Add, check and train", lambda: command("run"), "run")
        job_button("Only add", lambda: command("ingest"), "ingest", primary=False)


def _table_options() -> dict[str, Any]:
    with st.container(horizontal=True):
        typed = _text(
            "Path of the table", help="CSV, a spreadsheet, Parquet or JSON, with a row for each image."
        )
        fake_value = _text("Value that means fake", help="Only where labels are numbers.", width=FIELD_WIDTH)
    table = allowed_location(typed) if typed else None
    headers = _choices(table_headers, table)

    def column(title: str, placeholder: str, tip: str | None = None) -> str | None:
        return st.selectbox(
            title,
            headers,
            None,
            placeholder=placeholder,
            help=tip,
            accept_new_options=True,
            width=FIELD_WIDTH,
            **_kept(title),
        )

    st.caption("Columns with the usual names are found unasked. Every other column becomes a filter.")
    with st.container(horizontal=True):
        roles = {column(f"{role.capitalize()} column", "By its name"): role for role in ROLES if role != OWN}
        group_by = column("Group by", "Nothing", "Images with the same value in this column share a split.")
        time_column = column("Time column", "None", "The column that says when each image arrived.")
        own = st.multiselect(
            "Only a filter",
            headers,
            help="Columns that have one of the usual names, but mean something else.",
            placeholder="None",
            width=FIELD_WIDTH,
            **_kept("own"),
        )
    columns = {header: role for header, role in roles.items() if header} | dict.fromkeys(own, OWN)
    return {
        "labels": table,
        "fake_value": fake_value,
        "columns": columns or None,
        "group_by": group_by,
        "time_column": time_column,
    }


def _meanings(path: str | None) -> dict[str, str]:
    st.caption("Choose folder names, or type the values that the table's label or split column has.")
    names = _choices(subfolder_names, path)
    with st.container(horizontal=True):
        return {
            name: meaning
            for meaning, title in MEANING_TITLES.items()
            for name in st.multiselect(
                title,
                names,
                placeholder="The usual names",
                accept_new_options=True,
                width=FIELD_WIDTH,
                **_kept(meaning),
            )
        }


def _choices(read: Callable[[str], list[str]], location: str | None) -> list[str]:
    """A server is asked once for each form, since every click would otherwise wait for it."""
    if location is None:
        return []
    key = f"add-{st.session_state.add_round}-{read.__name__}-{location}"
    if key not in st.session_state or not is_url(location):
        st.session_state[key] = []
        with suppress(FauxlensError):  # adding says what is wrong with it
            st.session_state[key] = read(location)
    return list(st.session_state[key])


def _arguments(options: RootOptions) -> list[str]:
    arguments = []
    for name, value in options.given().items():
        flag = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            arguments += [f"{flag}={key}={meaning}" for key, meaning in value.items()]
        else:
            arguments.append(flag if value is True else f"{flag}={value}")
    return arguments


def _text(title: str, **settings: Any) -> str | None:
    return (st.text_input(title, **settings, **_kept(title)) or "").strip() or None


def _kept(name: str) -> dict[str, Any]:
    return kept(f"add-{st.session_state.add_round}-{name}")
