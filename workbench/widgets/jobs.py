"""Starting long work from a page, and watching it."""

import time

import streamlit as st

from core.errors import BusyError
from core.pipeline import jobs
from core.workspace import Workspace
from workbench.widgets import session
from workbench.widgets.text import literal

BRIEF = 400  # characters; a longer result stays in the expander
RECENT_SECONDS = 15 * 60  # a tab opened this soon after a job ended still shows how it went


def job_button(
    label: str,
    args: list[str],
    key: str,
    *,
    primary: bool = True,
    disabled: bool = False,
    icon: str | None = None,
) -> bool:
    """A button that runs `fauxlens ARGS` in the background. `label` is plain text."""
    workspace, busy = session.current(), job_running()
    return st.button(
        literal(label),
        key=key,
        type="primary" if primary else "secondary",
        icon=icon,
        disabled=disabled or busy,
        help="Another job is running." if busy else None,
        on_click=_start,
        args=(workspace, label, args),
    )


def job_running() -> bool:
    last = jobs.latest(session.current())
    return last is not None and last.state == "running"


def job_panel() -> None:
    """The running job's progress, or how the last one ended."""
    with st.container():  # always there, so that what follows keeps its place and its state
        if job := jobs.latest(workspace := session.current()):
            _show(workspace, job)


def _show(workspace: Workspace, job: jobs.Job) -> None:
    if job.state == "running":
        st.session_state.watched_job = job.folder
        _watch(workspace)
    elif not (job.folder / "dismissed").exists() and (
        st.session_state.get("watched_job") == job.folder
        or job.state != "done"
        or time.time() - job.folder.stat().st_mtime < RECENT_SECONDS
    ):
        _ending(job)


def _start(workspace: Workspace, label: str, args: list[str]) -> None:
    try:
        jobs.start(workspace, label, args)
    except BusyError as error:
        st.toast(literal(error))


@st.fragment(run_every=1)
def _watch(workspace: Workspace) -> None:
    job = jobs.latest(workspace)
    if job is None or job.state != "running":
        st.rerun()
    minutes, seconds = divmod(max(0, int(time.time() - job.started)), 60)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{literal(job.title)}** · {minutes}:{seconds:02}", width="stretch")
            st.button("Cancel", key=f"cancel-{job.folder.name}", on_click=jobs.cancel, args=(job,))
        count = f": {job.done:,} of {job.total:,}" if job.total else f": {job.done:,}" if job.done else ""
        st.progress(min(1.0, job.done / job.total) if job.total else 0.0, literal(job.step + count))
        st.caption("It carries on if you leave this page or close the tab.")
        with st.expander("Log"):
            st.code(job.log, language=None, wrap_lines=True)


def _ending(job: jobs.Job) -> None:
    title = literal(job.title)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if job.state == "done":
                brief = job.output if len(job.output) <= BRIEF else ""
                st.success(f"**{title}**: done. {literal(brief)}")
            elif job.state == "failed":
                _, mark, message = job.log.rpartition("Error: ")
                st.error(f"**{title}** failed. {literal(message) if mark else 'The log says why.'}")
            else:
                st.warning(f"**{title}** was {job.state}. Start it again to carry on from where it stopped.")
            st.button("Dismiss", key=f"dismiss-{job.folder.name}", on_click=(job.folder / "dismissed").touch)
        with st.expander("Output and log"):
            st.code("\n\n".join(filter(None, (job.output, job.log))), language=None, wrap_lines=True)
