"""AUC, recall and false positives by the strength of each edit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from core.audits.robustness.audit import PerturbationResult, Robustness
from core.audits.robustness.perturbations import ALTERATIONS
from core.manifest.filters import ImageFilter
from core.palette import COLOURS
from core.parallel import batched
from core.reporting.blocks import Block, Cell, Chart, Pictures, Row, Table, Text, measure, share
from core.reporting.charts import OTHERS, UNIT, estimates, figure

_LINES = (
    ("AUC", "auc", OTHERS[0], None),
    ("fakes caught", "recall", COLOURS["fake"], "fake"),
    ("reals flagged", "false_positive_rate", COLOURS["real"], "real"),
)


def overview(audit: Robustness) -> Iterator[Block]:
    yield Text(audit.sentence, "lead")
    charts = [
        _curves(ALTERATIONS[key].title, [audit.untouched, *outcomes])
        for key, outcomes in groupby(audit.outcomes, lambda outcome: outcome.alteration)
    ]
    for chart in charts[:1]:
        chart.figure["layout"]["showlegend"] = True
    yield from map(Row, batched(charts, 3))
    rows: list[list[Cell]] = [
        [
            outcome.title + " (hurts)" * outcome.hurts,
            measure(outcome.auc, _images(outcome, None)),
            share(outcome.recall, _images(outcome, "fake")),
            share(outcome.false_positive_rate, _images(outcome, "real")),
            share(outcome.flipped, _flipped(audit, outcome)) if outcome.alteration else "–",
        ]
        for outcome in (audit.untouched, *audit.outcomes)
    ]
    yield Table(["Edit", "AUC", "Fakes caught", "Reals flagged", "Calls flipped"], rows)
    yield Text(
        "Each edit is applied to the same test images, real and fake alike, with the threshold unchanged. "
        "An edit hurts when it surely worsens AUC or either rate, by 0.05 or more.",
        "note",
    )


def flips(audit: Robustness, outcome: PerturbationResult) -> Iterator[Block]:
    """The images are shown untouched, with their untouched scores."""
    if not outcome.flipped.hits:
        yield Text("This edit changed no call.")
    for title, call in (("Right until edited", "right"), ("Wrong until edited", "wrong")):
        yield Pictures(title, replace(_flipped(audit, outcome), outcome=call))


def _images(outcome: PerturbationResult, label: str | None) -> ImageFilter:
    return ImageFilter(trial=outcome.trial, label=label, trial_outcome="flagged" if label else None)


def _flipped(audit: Robustness, outcome: PerturbationResult) -> ImageFilter:
    return ImageFilter(model=audit.model, trial=outcome.trial, trial_outcome="flipped")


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
