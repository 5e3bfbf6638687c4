"""The first minutes: the flow runs as a background job, so that the workbench can open at once."""

from collections.abc import Sequence

from core.errors import BusyError
from core.pipeline import jobs
from core.storage.locations import absolute
from core.workspace import Workspace


def start_flow(workspace: Workspace, paths: Sequence[str]) -> jobs.Job | None:
    """Start `run` on the paths. With none, build the demo, unless the workspace exists already."""
    if paths:
        return _start_once(workspace, "Check and train", ["run", "--", *map(absolute, paths)])
    return None if workspace.exists() else start_demo()


def start_demo() -> jobs.Job:
    """The job belongs to the demo's workspace, whose pages show its progress."""
    return _start_once(Workspace.demo(), "Build the demo", ["demo"])


def has_demo() -> bool:
    """Whether the demo is built or has been started."""
    return Workspace.demo().exists() or jobs.latest(Workspace.demo()) is not None


def opens_on_demo(workspace: Workspace) -> bool:
    """The demo stands in for a workspace that does not exist, but never hides a later job of the user's."""
    if workspace.exists():
        return False
    own, demo = jobs.latest(workspace), jobs.latest(Workspace.demo())
    return own is None or (demo is not None and demo.started > own.started)


def _start_once(workspace: Workspace, title: str, args: list[str]) -> jobs.Job:
    """The same job may still be running from an earlier start."""
    try:
        return jobs.start(workspace, title, args)
    except BusyError:
        if (running := jobs.latest(workspace)) is None or running.args != args:
            raise
        return running
