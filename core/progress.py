"""Progress of long work: bars on a terminal, plain lines in a log, and a listener for background jobs."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
STAGE_END = " · "

Listener = Callable[[str, int, int | None], None]
"""Called with a title, the count done and the total. It may raise to cancel the work."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="")
_muted: ContextVar[bool] = ContextVar("muted", default=False)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Report all progress made inside the block to `listener` too."""
    token, stage_token = _listener.set(listener), _stage.set("")
    try:
        yield
    finally:
        _listener.reset(token)
        _stage.reset(stage_token)


@contextmanager
def muted() -> Iterator[None]:
    """Show no bar inside the block: it is one step of work that has a bar already."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def stage(number: int, total: int, title: str) -> None:
    """Tell the listener which of a long command's steps begins. Its later titles carry that number."""
    _stage.set(f"Step {number} of {total}{STAGE_END}")
    if listener := _listener.get():
        listener(_stage.get() + title, 0, None)


def say(message: str) -> None:
    """Tell the user what is happening. Stdout stays free for results."""
    print(message, file=sys.stderr, flush=True)
    if listener := _listener.get():
        listener(_stage.get() + message, 0, None)


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar for the block, and yield the function that advances it. An empty title shows nothing."""
    if not title or total == 0 or _muted.get():
        yield lambda _: None
        return
    listener, done, bar = _listener.get(), 0, None
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        task = bar.add_task(escape(title), total=total)
        bar.start()
    else:
        say(title if total is None else f"{title} ({total:,})")

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if bar:
            bar.update(task, completed=done)
        if listener:
            listener(_stage.get() + title, done, total)

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    """Iterate under a progress bar."""
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)
