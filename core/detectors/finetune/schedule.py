"""Learning rates and stopping, as plain functions of the epochs so far, so that resuming is exact."""

from collections.abc import Mapping, Sequence

from core.detectors.finetune.settings import FinetuneSettings, Schedule

History = Sequence[Mapping[str, float]]

WARM_UP = 0.1  # the share of a one-cycle stage in which the rate rises


def rates(settings: FinetuneSettings, history: History, share: float) -> tuple[float, float]:
    """The head's rate and the backbone's, `share` of the way through the epoch after `history`."""
    s, scores = settings, _scores(settings, history)
    if len(scores) < s.head_epochs:
        return s.head_rate * _factor(s.head_schedule, scores, 0, s.head_epochs, share), 0.0
    rate = s.rate * _factor(s.schedule, scores, s.head_epochs, s.epochs, share)
    if s.join:
        return s.head_rate * _factor(s.head_schedule, scores, 0, s.head_epochs + s.epochs, share), rate
    return rate, rate


def best_epoch(settings: FinetuneSettings, history: History) -> int:
    """The earliest epoch with the best monitored score, counted from 1."""
    scores = _scores(settings, history)
    return scores.index(max(scores)) + 1


def finished(settings: FinetuneSettings, history: History) -> bool:
    """Whether every epoch has run, or the second stage has gone `patience` epochs without a gain."""
    if len(history) >= settings.head_epochs + settings.epochs:
        return True
    if not history or settings.patience is None:
        return False
    return len(history) - max(best_epoch(settings, history), settings.head_epochs) >= settings.patience


def _scores(settings: FinetuneSettings, history: History) -> list[float]:
    return [row["epoch" if settings.monitor == "last" else settings.monitor] for row in history]


def _factor(schedule: Schedule, scores: list[float], start: int, epochs: int, share: float) -> float:
    done = len(scores) - start
    if schedule == "step":
        return 0.5**done
    if schedule == "plateau":
        return 0.5 ** (_plateaus(scores) - _plateaus(scores[:start]))
    if schedule == "one-cycle":
        position = (done + share) / epochs
        return min(position / WARM_UP, (1 - position) / (1 - WARM_UP))
    return 1.0


def _plateaus(scores: list[float]) -> int:
    """How often two epochs running brought no gain: torch's ReduceLROnPlateau with patience 1."""
    best, idle, count = float("-inf"), 0, 0
    for score in scores:
        best, idle = (score, 0) if score > best else (best, idle + 1)
        if idle == 2:
            idle, count = 0, count + 1
    return count
