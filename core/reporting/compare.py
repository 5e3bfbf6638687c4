"""Two models side by side."""

from collections.abc import Iterator
from dataclasses import replace

from core.audits.compare import ComparedModel, Comparison
from core.manifest.filters import ALL_TESTS, ImageFilter
from core.reporting.blocks import (
    Block,
    Cell,
    KeyFigure,
    KeyFigures,
    Pictures,
    Table,
    Text,
    count,
    key_figure,
    measure,
    share,
)
from core.reporting.evaluation import measured
from core.stats.estimate import Difference, Estimate
from core.wording import counted

_RATES = (
    ("Accuracy", "accuracy", "right"),
    ("Recall", "recall", "true_positive"),
    ("False-positive rate", "false_positive_rate", "false_positive"),
)


def sentence(comparison: Comparison) -> str:
    one, other = comparison.first, comparison.second
    where = "the test and held-out sets" if comparison.split == ALL_TESTS else comparison.split
    name, _, gap = _criterion(comparison)
    if gap.value is None:
        images = counted(gap.count, "image")
        return f"Too few to tell: both models have scored, and neither has seen, {images} of {where}."
    verdicts = {
        1: f"{one.model} is better",
        -1: f"{other.model} is better",
        0: "Neither is shown to be better",
    }
    differing = counted(sum((*one.alone.values(), *other.alone.values())), "image")
    return f"{verdicts[gap.sign]} on {where}, judged by {name}. They disagree on {differing}."


def overview(comparison: Comparison) -> Iterator[Block]:
    models, (name, estimates, gap) = _models(comparison), _criterion(comparison)
    if gap.value is not None:
        figures = [
            key_figure(f"{model.model}: {name}", estimate, images)
            for (model, images), estimate in zip(models, estimates, strict=True)
        ]
        detail = f"{gap.low:+.4f} to {gap.high:+.4f}; n = {gap.count:,}"
        yield KeyFigures([*figures, KeyFigure("First minus second", f"{gap.value:+.4f}", detail)])
    yield Text(sentence(comparison), "lead")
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


def _criterion(comparison: Comparison) -> tuple[str, list[Estimate], Difference]:
    """AUC, or accuracy where there is only one class: its name, each model's value, and the difference."""
    pair = comparison.first, comparison.second
    if comparison.auc.value is None:
        return "accuracy", [model.confusion.accuracy for model in pair], comparison.accuracy
    return "AUC", [model.auc for model in pair], comparison.auc


def _models(comparison: Comparison) -> list[tuple[ComparedModel, ImageFilter]]:
    pair = comparison.first, comparison.second
    return [
        (own, measured(own.model, comparison.split, versus=other.model)) for own, other in (pair, pair[::-1])
    ]


def _alone(images: ImageFilter, label: str) -> ImageFilter:
    return replace(images, label=label, outcome="flagged", versus_outcome="passed")
