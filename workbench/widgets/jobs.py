"""Starting long work from a page, and watching it."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from core.errors import BusyError
from core.pipeline import jobs
from core.wording import counted
from core.workspace import Workspace
from workbench.widgets import session
from workbench.widgets.commands import Control, without_commands
from workbench.widgets.text import literal

BRIEF = 400  # characters; a longer result stays in the expander
RECENT_SECONDS = 15 * 60  # a tab opened this soon after a job ended still shows how it went
SETTLING_SECONDS = 3  # a step's speed is judged only after this long


def job_button(
    label: str,
    args: Sequence[str] | Callable[[], Sequence[str] | None],
    key: str,
    *,
    primary: bool = True,
    disabled: bool = False,
    icon: str | None = None,
    tip: str | None = None,
) -> None:
    """A button that runs `fauxlens ARGS` in the background. `label` is plain text.

    `args` may be a function, which is called on a click and may decline with None. The button has no
    callback, which would miss a value that was typed just before the click.
    """
    busy = job_running()
    if st.button(
        literal(label),
        key=key,
        type="primary" if primary else "secondary",
        icon=icon,
        disabled=disabled or busy,
        help="Another job is running." if busy else tip,
    ) and (command := args() if callable(args) else args):
        start_job(label, command, key)


def start_job(title: str, args: Sequence[str], key: str) -> None:
    """Start `fauxlens ARGS`, and draw the page again. `has_finished` takes the same `key`."""
    try:
        jobs.start(session.current(), title, args)
    except BusyError as error:
        st.toast(literal(error))
    else:
        st.session_state.started_job = key, list(args)
        st.rerun()


def kept(key: str) -> dict[str, Any]:
    """The arguments that make a job's setting keep its value when someone leaves the page and returns."""
    return {"key": key, "persist_state": "session"}


def has_finished(*keys: str) -> bool:
    """True once, when the job that this tab started with one of these buttons has succeeded."""
    key, args = st.session_state.get("started_job", (None, None))
    job = jobs.latest(session.current())
    if finished := key in keys and job is not None and (job.args, job.state) == (args, "done"):
        del st.session_state.started_job
    return finished


def show_message(message: object, key: str, draw: Callable[[str], object] = st.markdown) -> None:
    """A message from core, with a button or link for each command that it names."""
    text, controls = without_commands(str(message))
    draw(text)
    show_controls(controls, key)


def show_controls(controls: Sequence[Control], key: str) -> None:
    if not controls:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        for control in controls:
            if control.args:
                job_button(control.label, control.args, f"{key}-{control.label}", primary=False)
            else:
                st.page_link(
                    f"app_pages/{control.page}.py",
                    label=control.label,
                    icon=":material/arrow_forward:",
                    query_params=control.params,
                )


def job_running() -> bool:
    last = jobs.latest(session.current())
    return last is not None and last.state == "running"


def job_panel() -> None:
    """The running job's progress, or how the last one ended."""
    st.session_state.has_job_panel = True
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
        if job.total:
            count = f"{job.done:,} of {job.total:,}{_time_left(job, job.total)}"
            st.progress(min(1.0, job.done / job.total), literal(f"{job.step}: {count}"))
        else:
            st.markdown(literal(job.step + f": {job.done:,}" * bool(job.done)))
        st.caption("It carries on if you leave this page or close the tab.")
        with st.expander("Log"):
            st.code(job.log, language=None, wrap_lines=True)


def _time_left(job: jobs.Job, total: int) -> str:
    """At the speed that the step has had since this tab first saw it."""
    step, now = (job.folder, job.step, total), time.monotonic()
    if st.session_state.get("timed_step", [None])[0] != step:
        st.session_state.timed_step = step, now, job.done
    _, since, done = st.session_state.timed_step
    if job.done <= done or now - since < SETTLING_SECONDS:
        return ""
    seconds = (total - job.done) * (now - since) / (job.done - done)
    minutes = counted(math.ceil(seconds / 60), "minute")
    return f", {f'about {minutes}' if seconds > 60 else 'less than a minute'} left"


def _ending(job: jobs.Job) -> None:
    title, (_, mark, error) = literal(job.title), job.log.rpartition("Error: ")
    said = {
        "done": job.output if len(job.output) <= BRIEF else "",
        "failed": error if mark else "The log says why.",
    }
    text, controls = without_commands(said.get(job.state, ""))
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if job.state == "done":
                st.success(f"**{title}**: done. {text}")
            elif job.state == "failed":
                st.error(f"**{title}** failed. {text}")
            else:
                st.warning(f"**{title}** was {job.state}. It can carry on from where it stopped.")
                if st.button("Carry on", key=f"resume-{job.folder.name}"):
                    start_job(job.title, job.args, "resume")
            st.button("Dismiss", key=f"dismiss-{job.folder.name}", on_click=(job.folder / "dismissed").touch)
        show_controls(controls, "ending")
        with st.expander("Output and log"):
            st.code("\n\n".join(filter(None, (job.output, job.log))), language=None, wrap_lines=True)
