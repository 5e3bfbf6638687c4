"""The folders that have been added, each with what can be done to it."""

import streamlit as st

from core.datasets.roots import RootOptions, Roots
from core.errors import FauxlensError
from core.storage.locations import is_absent
from workbench.locations import allowed_location
from workbench.widgets.jobs import job_button
from workbench.widgets.text import literal

LISTED = 20
TITLES = {"labels": "Table", "rotating": "Files come and go", "retired": "Removed", "means": "Names"}


def describe_options(options: RootOptions) -> str:
    """`Label: real. Source: phone.`"""
    sentences = []
    for name, value in options.given().items():
        title = TITLES.get(name, name.replace("_", " ").capitalize())
        if isinstance(value, dict):
            value = ", ".join(f"{key} is {meaning}" for key, meaning in value.items())
        if value:
            sentences.append(f"{title}." if value is True else f"{title}: {value}.")
    return " ".join(sentences)


def show_roots(roots: Roots) -> None:
    part = st.text_input("Path contains", key="root-search") if len(roots) > LISTED else ""
    matching = [path for path in roots if part in path]
    for path in matching[:LISTED]:
        with st.container(border=True):
            _root(path, roots[path])
    if len(matching) > LISTED:
        st.caption(f"These are the first {LISTED} of {len(matching):,}.")


def _root(path: str, options: RootOptions) -> None:
    missing = not options.retired and is_absent(path)
    st.markdown(f"**{literal(path)}**" + " :orange-badge[not found]" * missing)
    if described := describe_options(options):
        st.caption(literal(described))
    with st.container(horizontal=True):
        if options.retired:
            job_button("Restore", ["ingest", path], f"restore-{path}", primary=False)
        else:
            tip = (
                "Its images count as missing. No file, decision or split is deleted, and you can restore it."
            )
            job_button("Remove", ["ingest", "--retire", path], f"remove-{path}", primary=False, tip=tip)
        if described and not options.retired and not missing:
            tip = "Forgets these options and what its tables said. Reviewers' decisions stay."
            job_button(
                "Undo its options", ["ingest", "--reset", path], f"reset-{path}", primary=False, tip=tip
            )
        if st.button("It has moved", key=f"moved-{path}", type="primary" if missing else "secondary"):
            _relink(path)


@st.dialog("Where is it now?")
def _relink(path: str) -> None:
    st.caption(f"It was at {literal(path)}. Its images keep their labels, splits and decisions.")
    typed = st.text_input("New path", key=f"new-{path}").strip()

    def command() -> list[str] | None:
        try:
            if typed:
                return ["relink", path, allowed_location(typed)]
            st.warning("Type the new path first.")
        except FauxlensError as error:
            st.error(literal(error))
        return None

    job_button("Relink", command, f"relink-{path}")
