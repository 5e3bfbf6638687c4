"""An evaluation: every split side by side, then one split in detail."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, groupby
from typing import Any

from core.audits.evaluation.corrections import Corrections
from core.audits.evaluation.measure import Evaluation, SplitResult
from core.audits.evaluation.slices import MOST_SLICES, Slice
from core.manifest.attributes import NONE, PREFIX
from core.manifest.filters import ImageFilter
from core.palette import COLOURS
from core.reporting.blocks import (
    Block,
    Cell,
    Chart,
    KeyFigures,
    Pictures,
    Row,
    Table,
    Text,
    count,
    key_figure,
    measure,
    share,
)
from core.reporting.charts import DIAGONAL, OTHERS, PERCENT, UNIT, axis, estimates, figure, plain
from core.reporting.columns import FACETS, error_count, not_measured, slice_table, worst
from core.reporting.columns import narrowed as narrowed
from core.stats.estimate import Estimate
from core.stats.reliability import BINS
from core.wording import counted

MOST_DRAWN = 25
MOST_OWN = 12  # rows for each own column, of which there may be many
_CELLS = {
    "Labelled real": ("true_negative", "false_positive"),
    "Labelled fake": ("false_negative", "true_positive"),
}
_SEEN = {True: "seen", False: "unseen", None: "not known"}


def measured(model: str, split: str, **conditions: Any) -> ImageFilter:
    return ImageFilter(model=model, split=split, measured=1, **conditions)


def sentences(evaluation: Evaluation) -> list[str]:
    """One for each test set."""
    return [split_sentence(result) for result in evaluation.tests] or [
        f"{evaluation.model} has scored no labelled test image. "
        "Add labelled images, then run `fauxlens split`."
    ]


def split_sentence(result: SplitResult) -> str:
    recall, false_positives = result.confusion.recall, result.confusion.false_positive_rate
    where = f"On {result.split} ({result.role})"
    dropped = not_measured(result.left_out, result.unscored)
    if not result.images:
        return f"{where} nothing can be measured.{dropped}"
    parts = ("detects", recall, "fakes"), ("wrongly flags", false_positives, "reals")
    rates = [f"{verb} {estimate.of(things)}" for verb, estimate, things in parts if estimate.count]
    if result.auc.value is None:
        ranking = f"There are no {'reals' if recall.count else 'fakes'}, so there is no AUC."
    else:
        against = " against the reals of test" if result.against_test_reals else ""
        baseline = f"; file properties alone reach {result.baseline.brief}" if result.baseline else ""
        ranking = f"AUC{against} is {result.auc}{baseline}."
        if result.auc.high < 0.5:
            ranking += " The scores look inverted: check that they are the probability of fake, not of real."
    return f"{where} the model {' and '.join(rates)}. {ranking}{dropped}"


def key_figures(model: str, result: SplitResult) -> KeyFigures:
    images, cells = measured(model, result.split), result.confusion
    return KeyFigures(
        [
            key_figure("Recall", cells.recall, replace(images, outcome="true_positive")),
            key_figure(
                "False-positive rate", cells.false_positive_rate, replace(images, outcome="false_positive")
            ),
            key_figure("AUC", result.auc, None if result.against_test_reals else images),
            key_figure("AUC of file properties alone", result.baseline),
        ]
    )


def lead(result: SplitResult) -> str:
    cells = result.confusion
    parts = ("detects", cells.recall, "fake"), ("wrongly flags", cells.false_positive_rate, "real")
    rates = [
        f"{verb} {rate.hits:,} of {counted(rate.count, noun)}" for verb, rate, noun in parts if rate.count
    ]
    return f"On {result.split}, the model {' and '.join(rates)}."


def overview(evaluation: Evaluation) -> Iterator[Block]:
    if test := evaluation.headline:
        yield key_figures(evaluation.model, test)
    yield Text(lead(test) if test else sentences(evaluation)[0], "lead")
    if not evaluation.splits:
        return
    columns = [_column(evaluation.model, result) for result in evaluation.splits]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield Table(
        ["", *(r.split for r in evaluation.splits)], [row for row in rows if set(row[1:]) - {"–", "0"}]
    )
    yield from (Text(split_sentence(result), "note") for result in evaluation.tests if test)
    yield Text(
        f"Model {evaluation.model} flags an image at a probability of {evaluation.threshold:.3g} "
        "or more. Brackets hold 95% intervals. Figures on val run high if it served to tune the model.",
        "note",
    )
    for before in evaluation.corrections:
        yield from _review(evaluation, before)


def curves(evaluation: Evaluation) -> Iterator[Block]:
    ranked = (result for result in evaluation.tests if result.curve)
    drawn = [(r.split, r.curve, colour) for r, colour in zip(ranked, cycle(OTHERS)) if r.curve]
    if not drawn:
        return

    def lines(x: str, y: str, start: list[float]) -> list[dict[str, Any]]:
        return [
            {
                "name": plain(name),
                "x": start + getattr(c, x),
                "y": start + getattr(c, y),
                "mode": "lines",
                "line": {"color": colour},
            }
            for name, c, colour in drawn
        ]

    roc = [*lines("false_positive_rate", "recall", [0]), DIAGONAL]
    recall = axis("Recall", PERCENT, UNIT)
    yield Row(
        [
            Chart(
                "ROC curve", figure(roc, axis("False-positive rate", PERCENT, UNIT), recall, showlegend=True)
            ),
            Chart(
                "Precision against recall",
                figure(
                    lines("recall", "precision", []),
                    recall,
                    axis("Precision", PERCENT, UNIT),
                    showlegend=True,
                ),
            ),
        ]
    )


def detail(model: str, result: SplitResult) -> Iterator[Block]:
    if not result.images:
        yield Text(split_sentence(result))
        return
    images, cells = measured(model, result.split), result.confusion
    matrix = [
        [title, *(count(getattr(cells, name), replace(images, outcome=name)) for name in names)]
        for title, names in _CELLS.items()
        if any(getattr(cells, name) for name in names)
    ]
    yield Row([Table(["Confusion matrix", "Called real", "Called fake"], matrix), histogram(model, result)])
    yield from worst(images, result.worst_slices)
    for facet, title in (("generator", "Recall by generator"), ("source", "False-positive rate by source")):
        parts = [part for part in result.slices if part.facet == facet]
        if any(part.name != NONE for part in parts):
            yield Text(title, "heading")
            yield from _origins(images, facet, parts)
    if result.members:
        yield from _members(result)
    for heading, own in (("By kind of image", False), ("By your columns", True)):
        parts = [p for p in result.slices if (p.facet.startswith(PREFIX) if own else p.facet in FACETS)]
        if parts:
            yield Text(heading, "heading")
        for _, facet_parts in groupby(parts, lambda part: part.facet):
            yield from slice_table(images, list(facet_parts), MOST_OWN if own else MOST_DRAWN)


def errors(model: str, result: SplitResult, origin: Slice | None = None) -> Iterator[Block]:
    """The most confident mistakes, of one generator or source if one is given."""
    images = narrowed(measured(model, result.split), origin) if origin else measured(model, result.split)
    recall = origin.recall if origin else result.confusion.recall
    flagged = origin.false_positive_rate if origin else result.confusion.false_positive_rate
    if missed := recall.count - (recall.hits or 0):
        yield Pictures(f"Fakes missed: {missed:,}", replace(images, outcome="false_negative"))
    if flagged.hits:
        yield Pictures(f"Reals flagged: {flagged.hits:,}", replace(images, outcome="false_positive"))
    if not missed and not flagged.hits:
        yield Text("The model made no mistake on these images.")


def histogram(model: str, result: SplitResult) -> Chart:
    """The counts behind each bin of the reliability diagram too."""
    traces, targets = [], []
    for label, counts in result.histogram.items():
        split = "test" if label == "real" and result.against_test_reals else result.split
        targets.append(
            [measured(model, split, label=label, **bounds(b / BINS, (b + 1) / BINS)) for b in range(BINS)]
        )
        centres = [(b + 0.5) / BINS for b in range(BINS)]
        bar = {
            "type": "bar",
            "x": centres,
            "y": counts,
            "marker": {"color": COLOURS[label]},
            "hoverinfo": "y+name",
        }
        traces.append({"name": label if split == result.split else "real (from test)", **bar})
    return Chart(
        "Scores", figure(traces, axis("Probability of fake", PERCENT, UNIT), axis("Images"), 240), targets
    )


def bounds(low: float, high: float) -> dict[str, Any]:
    return {"min_probability": low, "max_probability": high if high < 1 else None}


def _column(model: str, result: SplitResult) -> dict[str, Cell]:
    images, cells = measured(model, result.split), result.confusion
    return {
        "Kind": result.role,
        "Images": count(result.images, images),
        "AUC": measure(result.auc, None if result.against_test_reals else images),
        "AUC of file properties alone": measure(result.baseline),
        "Accuracy": share(cells.accuracy, replace(images, outcome="right")),
        "Recall": share(cells.recall, replace(images, outcome="true_positive")),
        "False-positive rate": share(cells.false_positive_rate, replace(images, outcome="false_positive")),
        "Precision": share(cells.precision, replace(images, outcome="true_positive")),
        "F1": measure(cells.f1, images),
        "Unsure, yet counted": share(result.unsure, replace(images, outcome="unsure"))
        if result.unsure.hits
        else "0",
        "Left out as seen": count(result.left_out, replace(images, measured=0)),
        "Without a score": f"{result.unscored:,}",
    }


def _origins(images: ImageFilter, facet: str, parts: list[Slice]) -> Iterator[Block]:
    """The worst first."""
    fake = facet == "generator"

    def flagged(part: Slice) -> Estimate:
        return part.recall if fake else part.false_positive_rate

    shown = sorted(parts, key=lambda part: ((flagged(part).value or 0) * (1 if fake else -1), part.name))[
        :MOST_DRAWN
    ]
    hits = [replace(narrowed(images, part), outcome="flagged") for part in shown]
    wrong = [replace(hit, outcome="wrong") for hit in hits]
    rows = [
        [
            (part.name, narrowed(images, part)),
            _SEEN[part.seen],
            share(flagged(part), hit),
            count(error_count(part), error),
        ]
        for part, hit, error in zip(shown, hits, wrong, strict=True)
    ]
    trace = estimates(
        "", [p.name for p in shown], [flagged(p) for p in shown], COLOURS["fake" if fake else "real"], "x"
    )
    drawing = figure(
        [trace], PERCENT | UNIT, {"autorange": "reversed", "type": "category"}, 70 + 31 * len(shown)
    )
    columns = [facet.capitalize(), "In training", "Recall" if fake else "False-positive rate", "Errors"]
    yield Row([Chart("", drawing, [hits]), Table(columns, rows)])
    if len(parts) > MOST_DRAWN:
        yield Text(
            f"These are the worst {MOST_DRAWN}; `evaluate --json` has the largest {MOST_SLICES}.", "note"
        )


def _members(result: SplitResult) -> Iterator[Block]:
    yield Text("Members", "heading")
    yield Table(
        ["Member", "AUC", "F1", ""],
        [[m.name, measure(m.auc), measure(m.f1), "no better than chance" * m.chance] for m in result.members],
    )


def _review(evaluation: Evaluation, before: Corrections) -> Iterator[Block]:
    now = next((result for result in evaluation.splits if result.split == before.split), None)
    yield Text(f"Before and after review: {before.split}", "heading")
    rows: list[list[Cell]] = [["Before review", str(before.accuracy), measure(before.auc)]]
    if now:
        rows.append(
            [
                f"After review (labels version {evaluation.label_version})",
                str(now.confusion.accuracy),
                measure(now.auc),
            ]
        )
    yield Table(["", "Accuracy", "AUC"], rows)
    changes = (
        f"Review has covered {counted(before.reviewed, 'image')} and changed "
        f"{counted(before.changed, 'label')}, {before.helped:,} of them on the model's errors."
    )
    if before.changed_at_random.count:
        yield Text(f"{changes} In the random sample it changed {before.changed_at_random}.", "note")
    elif before.flatters:
        yield Text(
            f"{changes} No random sample was reviewed, so the score after review is likely too high.",
            "warning",
        )
    else:
        yield Text(changes, "note")
