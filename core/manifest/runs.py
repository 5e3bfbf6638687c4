"""The record of each `run` and `retrain`: how it ended, why, and what it said on the way."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import insert, select, update

from core.errors import FauxlensError
from core.manifest.database import reading, writing
from core.manifest.tables.base import now
from core.manifest.tables.models import model_id
from core.manifest.tables.runs import Run
from core.progress import say
from core.workspace import Workspace

RUNNING, FAILED, INTERRUPTED = "running", "failed", "interrupted"


@dataclass(frozen=True)
class RunOutcome:
    """What became of the champion."""

    outcome: str
    """`promoted`, `kept`, `unchanged` or `failed`."""
    reason: str
    challenger: str | None = None
    settled: str | None = None
    """Identifies the labelled data that needs no further challenger."""


@dataclass(frozen=True)
class Recorded:
    command: str
    outcome: str
    reason: str | None
    log: str | None
    started_at: str


@dataclass(frozen=True)
class Journal:
    """A run in progress."""

    workspace: Workspace
    id: int

    def note(self, *sentences: str) -> None:
        """Tell the user, and keep it in the log even if the run is killed."""
        say("\n".join(sentences))
        self.update(log=Run.log + "".join(f"{now()} {sentence}\n" for sentence in sentences))

    def conclude(self, result: RunOutcome) -> None:
        model = model_id(result.challenger)
        self.update(outcome=result.outcome, reason=result.reason, model_id=model, settled=result.settled)

    def update(self, **values: object) -> None:
        with writing(self.workspace) as connection:
            connection.execute(update(Run).where(Run.id == self.id).values(values))


@contextmanager
def recorded(workspace: Workspace, command: str) -> Iterator[Journal]:
    """Hold the workspace's lock and record the block as a run, however it ends."""
    with workspace.lock():
        with writing(workspace) as connection:
            # With the lock held, a run that never ended can only have been killed.
            killed = update(Run).where(Run.outcome == RUNNING)
            connection.execute(killed.values(outcome=INTERRUPTED, reason="It was stopped before its end."))
            begin = insert(Run).values(command=command, outcome=RUNNING, log="").returning(Run.id)
            journal = Journal(workspace, connection.execute(begin).scalar_one())
        try:
            yield journal
        except BaseException as error:
            outcome = FAILED if isinstance(error, Exception) else INTERRUPTED
            with suppress(FauxlensError):  # a full disk must not hide the first error
                journal.update(outcome=outcome, reason=str(error) or None, ended_at=now())
            raise
        journal.update(ended_at=now())


def last_settled(workspace: Workspace) -> str | None:
    with reading(workspace) as connection:
        return connection.scalar(select(Run.settled).where(Run.settled.is_not(None)).order_by(Run.id.desc()))


def recent_runs(workspace: Workspace, limit: int) -> list[Recorded]:
    """The newest first."""
    query = select(Run.command, Run.outcome, Run.reason, Run.log, Run.started_at).order_by(Run.id.desc())
    with reading(workspace) as connection:
        return [Recorded(*row) for row in connection.execute(query.limit(limit))]
