"""Background jobs: a `fauxlens` command in a process of its own, which outlives the page that started it.

A job is a folder of small files, so it can start before there is a manifest and never waits for one.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, Literal

from core.errors import BusyError
from core.progress import STAGE_END, listening
from core.workspace import WORKSPACE_VARIABLE, Workspace

if TYPE_CHECKING:
    import psutil

TAIL_BYTES = 20_000
GRACE_SECONDS = 3  # for a cancelled job to tidy up; every step is safe to kill after that
State = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass(frozen=True)
class Job:
    """A job as it was when it was read."""

    folder: Path
    title: str
    args: list[str]
    started: float
    state: State
    step: str = "Starting"
    done: int = 0
    total: int | None = None

    @property
    def stage(self) -> str:
        """Such as `Step 2 of 6`, for a command that has several steps."""
        return self.step.rpartition(STAGE_END)[0]

    @property
    def output(self) -> str:
        """The end of what the command printed as its result."""
        return _tail(self.folder / "output")

    @property
    def log(self) -> str:
        """The end of its progress messages and errors."""
        return _tail(self.folder / "log")


def start(workspace: Workspace, title: str, args: Sequence[str]) -> Job:
    """Start `fauxlens ARGS` in the workspace, unless a job is running there."""
    from filelock import FileLock

    workspace.jobs_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.jobs_dir / "start.lock"):
        if (last := latest(workspace)) and last.state == "running":
            raise BusyError(f"“{last.title}” is still running; wait for it or cancel it.")
        folder = workspace.jobs_dir / f"{time.time_ns():020}"
        folder.mkdir()
        with (folder / "output").open("wb") as output, (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                # -P: a file in the current folder must not stand in for a module.
                [sys.executable, "-P", "-X", "utf8", "-m", "core.cli.job", folder, *args],
                env=os.environ | {WORKSPACE_VARIABLE: str(workspace.root)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                **_detached(),
            )
        Thread(target=process.wait, daemon=True).start()
        _write(folder / "job.json", title=title, args=list(args), pid=process.pid, started=time.time())
    return _job(folder)


def latest(workspace: Workspace) -> Job | None:
    """The job that was started last."""
    record = max(workspace.jobs_dir.glob("*/job.json"), default=None)
    return _job(record.parent) if record else None


def cancel(job: Job) -> None:
    """Stop a job and its workers. What it has finished is kept."""
    import psutil

    if (process := _process(_read(job.folder / "job.json"))) is None:
        return
    (job.folder / "cancelled").touch()
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(family, GRACE_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()


@contextmanager
def reporting(folder: Path) -> Iterator[None]:
    """Keep this process's progress, and how it ends, in its job's folder."""
    last, status = 0.0, 1

    def note(step: str, done: int, total: int | None) -> None:
        nonlocal last
        if not done or time.monotonic() - last > 0.25:
            last = time.monotonic()
            with suppress(OSError):  # a bar is not worth failing the work for
                _write(folder / "progress.json", step=step, done=done, total=total)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with listening(note):
            yield
        status = 0
    except SystemExit as end:
        status = 1 if end.code else 0
        raise
    finally:
        (folder / ("failed" if status else "done")).touch()


def _detached() -> dict[str, Any]:
    """Options that keep a process alive when the workbench's terminal is interrupted or closed."""
    if sys.platform == "win32":  # which ignores `start_new_session`
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def _job(folder: Path) -> Job:
    record = _read(folder / "job.json")
    # The process first: one that ends between the two looks has left its mark by then.
    state: State = "running"
    if _process(record) is None:
        marks: tuple[State, ...] = ("done", "cancelled", "failed")
        state = next((mark for mark in marks if (folder / mark).exists()), "interrupted")
    progress = _read(folder / "progress.json")
    return Job(folder, record["title"], record["args"], record["started"], state, **progress)


def _process(record: dict[str, Any]) -> "psutil.Process | None":
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(record["pid"])
        same = abs(process.create_time() - record["started"]) < 30  # else its number has been reused
        if same and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _write(path: Path, **values: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(values))
    draft.replace(path)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return file.read().decode(errors="replace").strip()
