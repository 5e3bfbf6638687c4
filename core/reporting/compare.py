"""Two models side by side."""

from collections.abc import Iterator
from dataclasses import replace

from core.audits.compare import Comparison, Side
from core.manifest.filters import ImageFilter
from core.reporting.blocks import Block, Cell, Pictures, Table, Text, count, measure, share
from core.reporting.evaluation import measured

_RATES = (
    ("Accuracy", "accuracy", "right"),
    ("Fakes caught", "recall", "true_positive"),
    ("Reals flagged", "false_positive_rate", "false_positive"),
)


def overview(comparison: Comparison) -> Iterator[Block]:
    yield Text(comparison.sentence, "lead")
    sides = _sides(comparison)
    rows: list[list[Cell]] = [
        ["AUC", *(measure(side.auc, images) for side, images in sides), comparison.auc.brief]
    ]
    for title, name, outcome in _RATES:
        cells = (
            share(getattr(side.confusion, name), replace(images, outcome=outcome)) for side, images in sides
        )
        rows.append([title, *cells, getattr(comparison, name).brief])
    for label in ("fake", "real"):
        alone = (count(side.alone[label], _alone(images, label)) for side, images in sides)
        rows.append([f"{label.capitalize()}s that only it flags", *alone, ""])
    yield Table(["", comparison.first.model, comparison.second.model, "First minus second"], rows)
    yield Text(
        "Only images that both models have scored, and that neither has seen, are counted. "
        "To choose between two models, compare them on val: test data should decide nothing.",
        "note",
    )


def disagreements(comparison: Comparison) -> Iterator[Pictures]:
    for side, images in _sides(comparison):
        for label, verb in (("fake", "catches"), ("real", "wrongly flags")):
            if side.alone[label]:
                title = f"{label.capitalize()}s that only {side.model} {verb}: {side.alone[label]:,}"
                yield Pictures(title, _alone(images, label))


def _sides(comparison: Comparison) -> list[tuple[Side, ImageFilter]]:
    pair = comparison.first, comparison.second
    return [
        (own, measured(own.model, comparison.split, versus=other.model)) for own, other in (pair, pair[::-1])
    ]


def _alone(images: ImageFilter, label: str) -> ImageFilter:
    return replace(images, label=label, outcome="flagged", versus_outcome="passed")
