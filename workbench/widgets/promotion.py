"""Changing the champion from a page. The new champion is evaluated at once, so that Home has its scores."""

import streamlit as st

from core.audits.update import quick_audits_due
from core.models import promotion
from workbench.widgets import session
from workbench.widgets.jobs import job_running, start_job
from workbench.widgets.text import literal


def promote_button(name: str) -> None:
    workspace = session.workspace()
    if promotion.champion(workspace).model == name:
        st.caption(f"{literal(name)} is the champion.", width="content")
    elif st.button(f"Make {literal(name)} champion", key=f"promote-{name}"):
        promotion.promote(workspace, name)
        evaluate_champion(name)


def evaluate_champion(name: str) -> None:
    """Start the audits that the new champion lacks, unless a job is running, and draw the page again."""
    if not job_running() and quick_audits_due(session.workspace(), name):
        start_job(f"Evaluate {name}", ["audit", "update"], "promote")
    st.rerun()
