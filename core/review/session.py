"""One browser tab's way through a queue: the cards in its hand, and the steps that it can take back."""

import threading
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from core.manifest.database import reading, writing
from core.manifest.tables.decisions import Claim
from core.manifest.tables.images import OK, Image
from core.review.actions import Move, Step, last_steps
from core.review.cards import ReviewCard, make_cards
from core.review.queues import Deck, Queue, QueueEntry
from core.workspace import Workspace

HAND = 8  # cards sent ahead of the reviewer: seconds of fast work, yet few to keep from a colleague
UNDO_DEPTH = 10  # steps sent at a time
CLAIM_SECONDS = 600


@dataclass(frozen=True)
class View:
    """All that the browser needs to go on, and back, without waiting for the server."""

    hand: list[ReviewCard]
    steps: list[tuple[Step, ReviewCard]]
    done: int
    left: int
    skipped: int


class Sitting:
    """The hand changes only by this tab's moves and at its far end, so the picture on screen stays."""

    def __init__(self, workspace: Workspace, queue: Queue, seat: str) -> None:
        self.workspace, self.queue, self._seat = workspace, queue, seat
        self._lock = threading.Lock()
        self._hand: list[ReviewCard] = []
        self._cards: dict[int, ReviewCard] = {}
        self._played: set[str] = set()
        with reading(workspace) as connection:
            self._take(queue.deck(connection))
            self._steps = last_steps(connection, queue.reviewer, queue.name, 1000)

    def follow(self, move: Move) -> None:
        """Take account of a move that has been recorded."""
        with self._lock:
            if move.queue != self.queue.name or move.action in self._played:
                return
            self._played.add(move.action)
            if move.kind == "undo":
                for step in [step for step in self._steps if step.action == move.target]:
                    self._steps.remove(step)
                    self._skipped -= step.kind == "skip"
                    self._drop(step.picture_id)
                    with reading(self.workspace) as connection:
                        self._hand[:0] = self._make(
                            connection, [QueueEntry(step.image_id, step.picture_id, step.picked)]
                        )
            elif all(step.action != move.action for step in self._steps):
                image = move.images[0]
                details = (move.picked, move.cause, move.note)
                self._steps.append(
                    Step(move.action, move.kind, 1, image.image_id, image.picture_id, *details)
                )
                self._skipped += move.kind == "skip"
                self._drop(image.picture_id)

    def view(self) -> View:
        """Top up the hand with images that no other tab holds, and say how things stand."""
        with self._lock:
            # At the very end too, so that "the last one" is said only of a queue that is empty now.
            if len(self._deck) < 2 * HAND if self._more else not (self._deck or self._hand):
                with reading(self.workspace) as connection:
                    self._take(self.queue.deck(connection))
            dealt = self._deal()
            with reading(self.workspace) as connection:
                self._hand += self._make(connection, dealt)
                steps = self._steps[-UNDO_DEPTH:]
                new = [
                    QueueEntry(s.image_id, s.picture_id, s.picked)
                    for s in steps
                    if s.picture_id not in self._cards
                ]
                self._make(connection, new)
                done = self.queue.count_done(connection)
            in_view = len(self._hand) + len(self._deck)
            left = max(in_view, self._total - done - self._skipped) if self._more else in_view
            back = [(step, self._cards[step.picture_id]) for step in steps if step.picture_id in self._cards]
            return View(list(self._hand), back, done, left, self._skipped)

    def _take(self, deck: Deck) -> None:
        held = {card.picture_id for card in self._hand}
        self._deck = [entry for entry in deck.entries if entry.picture_id not in held]
        self._more = deck.left > len(deck.entries)
        self._total, self._skipped = deck.done + deck.left + deck.skipped, deck.skipped

    def _drop(self, content: int) -> None:
        self._hand = [card for card in self._hand if card.picture_id != content]
        self._deck = [entry for entry in self._deck if entry.picture_id != content]

    def _make(self, connection: Connection, entries: list[QueueEntry]) -> list[ReviewCard]:
        cards = make_cards(self.workspace, connection, self.queue, entries) if entries else []
        self._cards |= {card.picture_id: card for card in cards}
        return cards

    def _deal(self) -> list[QueueEntry]:
        """Choose and claim in one transaction, so that two tabs cannot take the same image."""
        waiting = select(Image.id).where(Image.id.in_([entry.image_id for entry in self._deck]))
        with writing(self.workspace) as connection:
            still = set(connection.scalars(waiting.where(self.queue.waiting, Image.status == OK)))
            connection.execute(delete(Claim).where((Claim.tab == self._seat) | (Claim.expires < time.time())))
            taken = set(connection.scalars(select(Claim.picture_id)))
            free = [
                entry for entry in self._deck if entry.image_id in still and entry.picture_id not in taken
            ]
            size = min(
                HAND, (len(free) + len(self._hand)) // 2 + 1
            )  # leave a colleague some of a short queue
            dealt = free[: max(0, size - len(self._hand))]
            self._deck = [entry for entry in self._deck if entry.image_id in still and entry not in dealt]
            held = [card.picture_id for card in self._hand] + [entry.picture_id for entry in dealt]
            if held:
                claim = insert(Claim).values(tab=self._seat, expires=time.time() + CLAIM_SECONDS)
                connection.execute(claim.prefix_with("OR IGNORE"), [{"picture_id": c} for c in held])
        return dealt


def release(workspace: Workspace, seat: str) -> None:
    """Hand a closed tab's images back to the queues."""
    with writing(workspace) as connection:
        connection.execute(delete(Claim).filter_by(tab=seat))
