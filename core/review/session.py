"""One browser tab's way through a queue: the images that it has claimed, and the actions that it can undo."""

import threading
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from core.manifest.database import reading, writing
from core.manifest.pictures import files
from core.manifest.tables.decisions import Claim
from core.manifest.tables.images import OK, Content, Image
from core.review.actions import Action, Step, last_steps
from core.review.cards import ReviewCard, make_cards
from core.review.queues import Queue, QueueEntry, QueueHead
from core.workspace import Workspace

CLAIM_SIZE = 8  # cards sent ahead of the reviewer: seconds of fast work, yet few to keep from a colleague
UNDO_DEPTH = 10  # steps sent at a time
CLAIM_SECONDS = 600


@dataclass(frozen=True)
class SessionView:
    """All that the browser needs to go on, and back, without waiting for the server."""

    claimed: list[ReviewCard]
    steps: list[tuple[Step, ReviewCard]]
    done: int
    left: int
    skipped: int


class ReviewSession:
    """Only this tab's actions remove a claimed image, and new ones go last, so the one on screen stays."""

    def __init__(self, workspace: Workspace, queue: Queue, tab: str, undo_prefix: str = "") -> None:
        self.workspace, self.queue, self._tab = workspace, queue, tab
        self._lock = threading.Lock()
        self._claimed: list[ReviewCard] = []
        self._cards: dict[int, ReviewCard] = {}
        self._followed: set[str] = set()
        with reading(workspace) as connection:
            self._take(queue.head(connection))
            self._steps = last_steps(connection, queue.reviewer, queue.name, 1000, undo_prefix)

    def follow(self, action: Action) -> None:
        """Take account of an action that has been recorded."""
        with self._lock:
            if action.queue != self.queue.name or action.id in self._followed:
                return
            self._followed.add(action.id)
            if action.kind == "undo":
                for step in [step for step in self._steps if step.id == action.target]:
                    self._steps.remove(step)
                    self._skipped -= step.kind == "skip"
                    self._drop(step.picture_id)
                    with reading(self.workspace) as connection:
                        self._claimed[:0] = self._make(
                            connection, [QueueEntry(step.image_id, step.picture_id, step.picked)]
                        )
            elif all(step.id != action.id for step in self._steps):
                image = action.images[0]
                details = (action.picked, action.cause, action.note)
                self._steps.append(
                    Step(action.id, action.kind, 1, image.image_id, image.picture_id, *details)
                )
                self._skipped += action.kind == "skip"
                self._drop(image.picture_id)

    def view(self) -> SessionView:
        """Claim more images that no other tab has claimed, and report the progress."""
        with self._lock:
            # At the very end too, so that "the last one" is said only of a queue that is empty now.
            empty = not (self._unclaimed or self._claimed)
            if empty or (self._more and len(self._unclaimed) < 2 * CLAIM_SIZE):
                with reading(self.workspace) as connection:
                    self._take(self.queue.head(connection))
            entries = self._claim()
            with reading(self.workspace) as connection:
                self._renew_cards(connection)
                self._claimed += self._make(connection, entries)
                steps = self._steps[-UNDO_DEPTH:]
                new = [
                    QueueEntry(s.image_id, s.picture_id, s.picked)
                    for s in steps
                    if s.picture_id not in self._cards
                ]
                self._make(connection, new)
                done = self.queue.count_done(connection)
            in_view = len(self._claimed) + len(self._unclaimed)
            left = max(in_view, self._total - done - self._skipped) if self._more else in_view
            back = [(step, self._cards[step.picture_id]) for step in steps if step.picture_id in self._cards]
            return SessionView(list(self._claimed), back, done, left, self._skipped)

    def close(self) -> None:
        release(self.workspace, self._tab)

    def _take(self, head: QueueHead) -> None:
        held = {card.picture_id for card in self._claimed}
        self._unclaimed = [entry for entry in head.entries if entry.picture_id not in held]
        self._more = head.left > len(head.entries)
        self._total, self._skipped = head.done + head.left + head.skipped, head.skipped

    def _drop(self, picture: int) -> None:
        self._claimed = [card for card in self._claimed if card.picture_id != picture]
        self._unclaimed = [entry for entry in self._unclaimed if entry.picture_id != picture]

    def _make(self, connection: Connection, entries: list[QueueEntry]) -> list[ReviewCard]:
        cards = make_cards(self.workspace, connection, self.queue, entries) if entries else []
        self._cards |= {card.picture_id: card for card in cards}
        return cards

    def _renew_cards(self, connection: Connection) -> None:
        """A claimed file that has been tagged since holds the same picture under another SHA-256."""
        claimed = files(Content.sha256).where(Image.id.in_([card.image_id for card in self._claimed]))
        present = set(connection.scalars(claimed))
        stale = [card for card in self._claimed if card.sha256 not in present]
        self._make(connection, [QueueEntry(card.image_id, card.picture_id, card.picked) for card in stale])
        self._claimed = [self._cards[card.picture_id] for card in self._claimed]

    def _claim(self) -> list[QueueEntry]:
        """Choose and claim in one transaction, so that two tabs cannot take the same image."""
        waiting = select(Image.id).where(Image.id.in_([entry.image_id for entry in self._unclaimed]))
        with writing(self.workspace) as connection:
            still = set(connection.scalars(waiting.where(self.queue.waiting, Image.status == OK)))
            connection.execute(delete(Claim).where((Claim.tab == self._tab) | (Claim.expires < time.time())))
            taken = set(connection.scalars(select(Claim.picture_id)))
            free = [
                entry
                for entry in self._unclaimed
                if entry.image_id in still and entry.picture_id not in taken
            ]
            # Leave a colleague some of a short queue.
            size = min(CLAIM_SIZE, (len(free) + len(self._claimed)) // 2 + 1)
            entries = free[: max(0, size - len(self._claimed))]
            self._unclaimed = [
                entry for entry in self._unclaimed if entry.image_id in still and entry not in entries
            ]
            held = [card.picture_id for card in self._claimed] + [entry.picture_id for entry in entries]
            if held:
                claim = insert(Claim).values(tab=self._tab, expires=time.time() + CLAIM_SECONDS)
                connection.execute(claim.prefix_with("OR IGNORE"), [{"picture_id": c} for c in held])
        return entries


def release(workspace: Workspace, tab: str) -> None:
    """Return a tab's claimed images to the queues."""
    with writing(workspace) as connection:
        connection.execute(delete(Claim).filter_by(tab=tab))
