"""Two models side by side."""

from collections.abc import Iterator
from dataclasses import replace

from core.audits.compare import ComparedModel, Comparison
from core.manifest.filters import ALL_TESTS, ImageFilter
from core.reporting.blocks import Block, Cell, Pictures, Table, Text, count, measure, share
from core.reporting.evaluation import measured

_RATES = (
    ("Accuracy", "accuracy", "right"),
    ("Recall", "recall", "true_positive"),
    ("False-positive rate", "false_positive_rate", "false_positive"),
)


def sentence(comparison: Comparison) -> str:
    one, other = comparison.first, comparison.second
    where = "test and held-out sets" if comparison.split == ALL_TESTS else comparison.split
    name, gap = ("accuracy", comparison.accuracy) if comparison.auc.value is None else ("AUC", comparison.auc)
    if gap.value is None:
        return f"Too few to tell: {gap.count:,} images of {where} are scored by both and seen by neither."
    verdicts = {
        1: f"{one.model} is better",
        -1: f"{other.model} is better",
        0: "Neither is shown to be better",
    }
    differing = sum((*one.alone.values(), *other.alone.values()))
    return (
        f"{verdicts[gap.sign]} on {where}: the {name} of {one.model} minus that of {other.model} is {gap}. "
        f"They disagree on {differing:,} images."
    )


def overview(comparison: Comparison) -> Iterator[Block]:
    yield Text(sentence(comparison), "lead")
    models = _models(comparison)
    rows: list[list[Cell]] = [
        ["AUC", *(measure(model.auc, images) for model, images in models), comparison.auc.brief]
    ]
    for title, name, outcome in _RATES:
        cells = (
            share(getattr(model.confusion, name), replace(images, outcome=outcome))
            for model, images in models
        )
        rows.append([title, *cells, getattr(comparison, name).brief])
    for label in ("fake", "real"):
        alone = (count(model.alone[label], _alone(images, label)) for model, images in models)
        rows.append([f"{label.capitalize()}s that only it flags", *alone, ""])
    yield Table(["", comparison.first.model, comparison.second.model, "First minus second"], rows)
    yield Text(
        "Only images that both models have scored, and that neither has seen, are counted. "
        "To choose between two models, compare them on val: test data should decide nothing.",
        "note",
    )


def disagreements(comparison: Comparison) -> Iterator[Pictures]:
    for model, images in _models(comparison):
        for label, verb in (("fake", "detects"), ("real", "wrongly flags")):
            if model.alone[label]:
                title = f"{label.capitalize()}s that only {model.model} {verb}: {model.alone[label]:,}"
                yield Pictures(title, _alone(images, label))


def _models(comparison: Comparison) -> list[tuple[ComparedModel, ImageFilter]]:
    pair = comparison.first, comparison.second
    return [
        (own, measured(own.model, comparison.split, versus=other.model)) for own, other in (pair, pair[::-1])
    ]


def _alone(images: ImageFilter, label: str) -> ImageFilter:
    return replace(images, label=label, outcome="flagged", versus_outcome="passed")
