"""Whether probabilities can be believed, and what a threshold would give."""

import math
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

from core.audits.evaluation.curves import OperatingPoint, Reliability
from core.audits.evaluation.measure import Evaluation, SplitResult
from core.models.thresholds import CONFIDENCE, reals_needed
from core.palette import COLOURS
from core.reporting.blocks import Block, Cell, Chart, KeyFigures, Row, Table, Text, key_figure, measure, share
from core.reporting.charts import DIAGONAL, OTHERS, PERCENT, UNIT, axis, estimates, figure, translucent
from core.reporting.evaluation import bounds, histogram, measured
from core.stats.estimate import TOO_FEW, Estimate
from core.stats.rates import flag_worth

PREVALENCES = (0.001, 0.01, 0.1, 0.5)


def overview(evaluation: Evaluation) -> Iterator[Block]:
    test = next((result for result in evaluation.tests if result.calibrated), None)
    if test is None or test.calibrated is None:
        yield Text("Calibration cannot be measured: no test set has both real and fake images.", "lead")
    else:
        images = None if test.against_test_reals else measured(evaluation.model, test.split)
        figures = [key_figure("Calibration error (ECE)", test.calibrated.ece, images)]
        if test.uncalibrated:
            figures.append(key_figure("ECE before calibration", test.uncalibrated.ece, images))
        yield KeyFigures([*figures, key_figure("Brier score", test.calibrated.brier, images)])
        ece = test.calibrated.ece
        found = "there are too few images to tell how far the probabilities are off"
        if not ece.too_few:
            found = f"the probabilities are off by {ece.point} on average"
        yield Text(f"On {test.split}, {found}.", "lead")
    rows: list[list[Cell]] = [
        [
            result.split,
            stage,
            *(
                measure(
                    value, None if result.against_test_reals else measured(evaluation.model, result.split)
                )
                for value in (found.ece, found.brier, found.log_loss)
            ),
            f"{found.ece.count:,}",
        ]
        for result in evaluation.splits
        for stage, found in _stages(result)
    ]
    if rows:
        yield Table(["Split", "Calibration", "ECE", "Brier score", "Log loss", "Images"], rows)
        yield Text(
            "Lower is better. ECE is measured over 15 bins. With few images, chance alone gives a sizeable "
            "ECE; its interval allows for that. Probabilities hold where fakes are as common as in "
            "validation. A held-out generator is set against the reals of test.",
            "note",
        )


def diagram(model: str, result: SplitResult) -> Iterator[Block]:
    traces, targets = [], []
    for (stage, found), colour in zip(_stages(result), (OTHERS[0], COLOURS[None]), strict=False):
        places, shares = [b.probability for b in found.bins], [b.fake for b in found.bins]
        trace = estimates(f"{stage} calibration" if result.uncalibrated else stage, places, shares, colour)
        trace["marker"]["size"] = [6 + 16 * math.sqrt(b.fake.count / found.ece.count) for b in found.bins]
        trace["error_y"]["color"] = translucent(colour, 0.35)
        traces.append(trace)
        edges = _logits if stage == "before" else bounds
        targets.append([measured(model, result.split, **edges(b.low, b.high)) for b in found.bins])
    if traces:
        drawing = figure(
            [*traces, DIAGONAL],
            axis("Probability of fake", PERCENT, UNIT),
            axis("Share that is fake", PERCENT, UNIT),
            380,
        )
        chart = Chart(f"Reliability on {result.split}", drawing, [] if result.against_test_reals else targets)
        counts = histogram(model, result)
        counts.figure["layout"]["height"] = 380
        yield Row([chart, replace(counts, title="Images in each bin, after calibration")])


def operating_point(evaluation: Evaluation, point: OperatingPoint) -> Iterator[Block]:
    """One threshold among all, on validation images."""
    flagged = measured(evaluation.model, "val", min_probability=point.threshold)
    grid = [p for p in evaluation.operating_points if p.policy.startswith("fixed:")]
    traces = [
        {
            "name": name,
            "x": [p.threshold for p in grid],
            "y": [getattr(p, rate).value for p in grid],
            "mode": "lines",
            "line": {"color": COLOURS[label], "shape": "hv"},
        }
        for name, rate, label in (
            ("recall", "recall", "fake"),
            ("false-positive rate", "false_positive_rate", "real"),
        )
    ]
    marks = [
        {
            "type": "line",
            "x0": x,
            "x1": x,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"color": colour, "dash": dash},
            "name": name,
            "showlegend": True,
        }
        for name, x, colour, dash in (
            ("in use", evaluation.threshold, COLOURS[None], "dot"),
            ("chosen", point.threshold, OTHERS[0], "solid"),
        )
    ]
    detected, false_positives = point.recall.hits or 0, point.false_positive_rate.hits or 0
    rows: list[list[Cell]] = [
        ["Threshold", f"{point.threshold:.4g}"],
        ["Recall", share(point.recall, replace(flagged, label="fake"))],
        ["False-positive rate", share(point.false_positive_rate, replace(flagged, label="real"))],
        ["F1", f"{2 * detected / (detected + false_positives + point.recall.count):.3f}"],
    ]
    drawing = figure(traces, axis("Threshold", UNIT), PERCENT | UNIT, shapes=marks)
    yield Row([Chart("", drawing), Table(["On validation images", ""], rows)])


def unsupported(evaluation: Evaluation, policy: str) -> str:
    """Why a false-positive limit has no operating point."""
    reals, needed = evaluation.operating_points[0].false_positive_rate.count, reals_needed(policy)
    return (
        f"No threshold can be shown to keep this limit with {CONFIDENCE:.0%} confidence. That takes "
        f"{needed:,} independent real validation images, with hardly any at the highest score. "
        f"There are {reals:,}, counting those that are grouped. Add real images, or choose a higher limit."
    )


def worth(recall: Estimate, false_positive_rate: Estimate) -> Table:
    """What a flag means where fakes are rare."""
    rows: list[list[Cell]] = []
    for prevalence in PREVALENCES:
        right = replace(flag_worth(recall, false_positive_rate, prevalence), hits=0)
        chance = f"{TOO_FEW if right.too_few else right.point} ({right.interval})"
        false_positives, low, high = (
            1000 * (1 - prevalence) * (x or 0) for x in astuple(false_positive_rate)[:3]
        )
        rows.append([f"{100 * prevalence:g}%", chance, f"{false_positives:.1f} ({low:.1f}–{high:.1f})"])
    return Table(["If this share is fake", "a flag is right", "False positives per 1,000 images"], rows)


def _stages(result: SplitResult) -> list[tuple[str, Reliability]]:
    stages = (
        ("after" if result.uncalibrated else "as given", result.calibrated),
        ("before", result.uncalibrated),
    )
    return [(stage, found) for stage, found in stages if found]


def _logits(low: float, high: float) -> dict[str, Any]:
    return {name: math.log(p / (1 - p)) for name, p in (("min_logit", low), ("max_logit", high)) if 0 < p < 1}
