"""AUC, recall and false positives by the strength of each edit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from core.audits.robustness.audit import PerturbationResult, Robustness
from core.audits.robustness.perturbations import PERTURBATIONS
from core.manifest.filters import ImageFilter
from core.palette import COLOURS
from core.parallel import batched
from core.reporting.blocks import (
    Block,
    Cell,
    Chart,
    KeyFigures,
    Pictures,
    Row,
    Table,
    Text,
    key_figure,
    measure,
    share,
)
from core.reporting.charts import OTHERS, UNIT, estimates, figure
from core.wording import counted

_LINES = (
    ("AUC", "auc", OTHERS[0], None),
    ("recall", "recall", COLOURS["fake"], "fake"),
    ("false-positive rate", "false_positive_rate", COLOURS["real"], "real"),
)


def sentence(audit: Robustness) -> str:
    found, worst = _finding(audit), worst_outcome(audit)
    return (
        f"{found} After the worst, “{worst.title}”, {rate_changes(audit, worst)}."
        if worst.loss > 0
        else found
    )


def rate_changes(audit: Robustness, outcome: PerturbationResult) -> str:
    rates = (
        ("recall", audit.untouched.recall, outcome.recall),
        ("the false-positive rate", audit.untouched.false_positive_rate, outcome.false_positive_rate),
    )
    return " and ".join(
        f"{name} goes from {old.point} to {new.point} ({new.basis})" for name, old, new in rates if new.count
    )


def overview(audit: Robustness) -> Iterator[Block]:
    worst = worst_outcome(audit)
    yield KeyFigures(
        [
            key_figure(f"{title}, {when}", getattr(outcome, field), _images(outcome, label))
            for title, field, label in (
                ("Recall", "recall", "fake"),
                ("False-positive rate", "false_positive_rate", "real"),
            )
            for when, outcome in (("untouched", audit.untouched), ("worst edit", worst))
        ]
    )
    yield Text(_finding(audit) + f" The worst is “{worst.title}”." * (worst.loss > 0), "lead")
    charts = [
        _curves(PERTURBATIONS[key].title, [audit.untouched, *outcomes])
        for key, outcomes in groupby(audit.outcomes, lambda outcome: outcome.perturbation)
    ]
    for chart in charts[:1]:
        chart.figure["layout"]["showlegend"] = True
    yield from map(Row, batched(charts, 3))
    yield outcome_table(audit, "Edit")
    yield Text(
        "Each edit is applied to the same test images, real and fake alike, with the threshold unchanged. "
        "An edit hurts when it surely worsens AUC or either rate, by 0.05 or more.",
        "note",
    )


def outcome_table(audit: Robustness, heading: str) -> Table:
    rows: list[list[Cell]] = [
        [
            outcome.title + " (hurts)" * outcome.hurts,
            measure(outcome.auc, _images(outcome, None)),
            share(outcome.recall, _images(outcome, "fake")),
            share(outcome.false_positive_rate, _images(outcome, "real")),
            share(outcome.flipped, _flipped(audit, outcome)) if outcome.perturbation else "–",
        ]
        for outcome in (audit.untouched, *audit.outcomes)
    ]
    return Table([heading, "AUC", "Recall", "False-positive rate", "Calls flipped"], rows)


def flips(audit: Robustness, outcome: PerturbationResult) -> Iterator[Block]:
    """The images are shown untouched, with their untouched scores."""
    if not outcome.flipped.hits:
        yield Text("This edit changed no call.")
    for title, call in (("Right until edited", "right"), ("Wrong until edited", "wrong")):
        yield Pictures(title, replace(_flipped(audit, outcome), outcome=call))


def _finding(audit: Robustness) -> str:
    harmful, edits = sum(o.hurts for o in audit.outcomes), counted(len(audit.outcomes), "edit")
    if harmful or audit.holds:
        return f"Of {edits}, {harmful or 'none'} clearly hurt{'s' * (harmful < 2)} the model."
    return f"Too few images to tell whether any of {edits} hurts the model."


def worst_outcome(audit: Robustness) -> PerturbationResult:
    return max(audit.outcomes, key=lambda outcome: (outcome.hurts, outcome.loss))


def _images(outcome: PerturbationResult, label: str | None) -> ImageFilter:
    return ImageFilter(trial=outcome.experiment, label=label, trial_outcome="flagged" if label else None)


def _flipped(audit: Robustness, outcome: PerturbationResult) -> ImageFilter:
    return ImageFilter(model=audit.model, trial=outcome.experiment, trial_outcome="flipped")


def _curves(title: str, outcomes: list[PerturbationResult]) -> Chart:
    places = [outcome.strength or "untouched" for outcome in outcomes]
    traces = [
        estimates(
            name, places, [getattr(outcome, field) for outcome in outcomes], colour, mode="lines+markers"
        )
        for name, field, colour, _ in _LINES
    ]
    targets = [[_images(outcome, label) for outcome in outcomes] for *_, label in _LINES]
    return Chart(
        title,
        figure(
            traces, {"type": "category"}, UNIT, 230, showlegend=False, scattermode="group", scattergap=0.7
        ),
        targets,
    )
