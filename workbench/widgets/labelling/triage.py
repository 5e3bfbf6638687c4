"""One-image triage of a queue."""

import uuid
from contextlib import suppress
from dataclasses import asdict

import streamlit as st

from core.errors import FauxlensError
from core.imaging.loader import decode
from core.manifest.pictures import content_bytes
from core.review.actions import unskip
from core.review.queues import Queue
from core.review.session import ReviewSession, release
from core.workspace import Workspace
from workbench.widgets.labelling.component import open_component
from workbench.widgets.session import leave_review, undo_prefix
from workbench.widgets.text import literal


@st.fragment
def triage(workspace: Workspace, queue: Queue, about: str) -> None:
    """Work through a queue. `about` is plain text, shown beside the progress."""
    component, new = open_component(workspace, queue.name)
    tab = st.session_state.setdefault("tab", uuid.uuid4().hex)
    _held(str(workspace.root), tab, workspace)
    try:
        if new or "review_session" not in st.session_state:
            leave_review()
            st.session_state.review_session = ReviewSession(workspace, queue, tab, undo_prefix())
        session: ReviewSession = st.session_state.review_session
        component.follow = session.follow
        asked = component.mount(
            "triage",
            lambda: {"view": asdict(session.view()), "about": about},
            examine=lambda: None,
            again=lambda: None,
        )
    except FauxlensError as error:
        st.error(literal(error))
        return
    if asked.again:
        if asked.again == "skipped":
            unskip(workspace, queue.reviewer, queue.name)
        st.rerun()
    if asked.examine:
        _evidence(workspace, asked.examine["sha256"], None if asked.examine["blind"] else queue.wanted.model)


@st.cache_resource(scope="session", show_spinner=False, on_release=lambda held: release(*held))
def _held(root: str, tab: str, _workspace: Workspace) -> tuple[Workspace, str]:
    """Being cached for the session, this frees the tab's images as soon as it closes or reloads."""
    return _workspace, tab


@st.dialog("Evidence", width="large")
def _evidence(workspace: Workspace, sha256: str, name: str | None) -> None:
    """A dialog holds the keys, so the evidence on show is never about another image."""
    from workbench.widgets.evidence import load_model, show_evidence

    model = None
    with suppress(FauxlensError):  # imported scores have no model behind them
        model = load_model(workspace, name) if name else None
    try:
        data = content_bytes(workspace, sha256)
        show_evidence(decode(data), model, key=sha256, data=data)
    except FauxlensError as error:
        st.error(literal(error))
