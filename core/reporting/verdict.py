"""Can this model be trusted? The stored audits, each boiled down to a tone and a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.audits.evaluation.measure import Evaluation, SplitResult, is_outside, stored_evaluation
from core.audits.generators.audit import stored_generator_audits
from core.audits.lightness.audit import stored_lightness
from core.audits.robustness.audit import stored_robustness
from core.curation.shortcuts.audit import SHORTCUT_AUC, stored_audit
from core.models import registry
from core.stats.estimate import Estimate
from core.workspace import Workspace

Tone = Literal["good", "caution", "bad", "unknown"]
# An AUC is good when its whole interval is above the first, and bad when it is itself below the second.
GOOD_AUC, BAD_AUC = 0.9, 0.75
GOOD_FALSE_POSITIVES, BAD_FALSE_POSITIVES = 0.05, 0.15
GOOD_RECALL, BAD_RECALL = 0.8, 0.5
GOOD_ECE = 0.05


@dataclass(frozen=True)
class Check:
    tone: Tone
    title: str
    sentence: str
    page: str
    """The workbench page that has the evidence."""


@dataclass(frozen=True)
class ModelVerdict:
    model: str
    tone: Tone
    headline: str
    checks: list[Check]


def verdict(workspace: Workspace, model: str | None = None) -> ModelVerdict:
    """Judge a model by what has been measured. What was not measured is never good."""
    name = registry.resolve(workspace, model)
    evaluation = stored_evaluation(workspace, name)
    if not evaluation or not (test := evaluation.headline):
        why = evaluation.sentence if evaluation else "Run `fauxlens evaluate`."
        return ModelVerdict(name, "unknown", f"This model has not been measured. {why}", [])
    checks = [
        _separation(test),
        _false_alarms(evaluation),
        _shortcuts(workspace, test),
        _unseen(workspace, evaluation),
        _calibration(test),
        *_audits(workspace, name),
        *_review(evaluation),
    ]
    bad, weak, unknown = (
        ", ".join(check.title.lower() for check in checks if check.tone == tone)
        for tone in ("bad", "caution", "unknown")
    )
    if bad:
        return ModelVerdict(name, "bad", f"Do not rely on this model yet. It fails on: {bad}.", checks)
    if doubts := f" Weak points: {weak}." * bool(weak) + f" Not known yet: {unknown}." * bool(unknown):
        return ModelVerdict(name, "caution", f"Use this model with care.{doubts}", checks)
    return ModelVerdict(name, "good", "This model passed every check. Its scores can guide a review.", checks)


def _above(estimate: Estimate, good: float, bad: float) -> Tone:
    if estimate.value is None or (estimate.too_few and estimate.high >= bad):
        return "unknown"
    return "good" if estimate.low >= good else "bad" if estimate.value < bad else "caution"


def _separation(test: SplitResult) -> Check:
    recall = test.confusion.recall
    tones = _above(test.auc, GOOD_AUC, BAD_AUC), _above(recall, GOOD_RECALL, BAD_RECALL)
    ranking = "" if test.auc.value is None else f" AUC is {test.auc.brief}."
    sentence = f"On {test.split} it catches {recall.of('fakes')}.{ranking}"
    return Check(
        _worst(*tones), "Catching fakes", sentence if recall.count else "No fake was tested.", "evaluation"
    )


def _false_alarms(evaluation: Evaluation) -> Check:
    rates = {
        r.split: r.confusion.false_positive_rate
        for r in evaluation.tests
        if r.confusion.false_positive_rate.count
    }
    if not rates:
        return Check("unknown", "False alarms", "No real image was tested.", "evaluation")
    split = max(rates, key=lambda name: rates[name].low)
    worst = rates[split]
    passed = Estimate(1 - (worst.value or 0), 1 - worst.high, 1 - worst.low, worst.count)
    sentence = f"On {split}{', its worst set,' * (len(rates) > 1)} it flags {worst.of('reals')}."
    return Check(
        _above(passed, 1 - GOOD_FALSE_POSITIVES, 1 - BAD_FALSE_POSITIVES),
        "False alarms",
        sentence,
        "evaluation",
    )


def _shortcuts(workspace: Workspace, test: SplitResult) -> Check:
    title, baseline = "Shortcuts", test.baseline
    if baseline is None or baseline.value is None or test.auc.value is None:
        return Check("unknown", title, "There is no baseline from file traits to compare with.", "shortcuts")
    sentence = f"Size, format and other file traits alone, without the picture, reach AUC {baseline.brief}."
    audit = stored_audit(workspace)
    tone: Tone
    if baseline.low <= SHORTCUT_AUC and not (audit and audit.shortcut):
        tone, meaning = "unknown" if baseline.too_few else "good", "That is too near chance to be a shortcut."
    elif test.auc.low > baseline.high:
        tone, meaning = "caution", "The model does better, but the data may flatter it."
    else:
        tone = "bad" if baseline.value >= test.auc.value else "caution"
        meaning = "The model is not shown to do better, so its score may come from a flaw of the data."
    return Check(tone, title, f"{sentence} {meaning}" if tone != "unknown" else sentence, "shortcuts")


def _unseen(workspace: Workspace, evaluation: Evaluation) -> Check:
    title = "New generators"
    unseen = [s for r in evaluation.tests for s in r.slices if s.facet == "generator" and s.seen is False]
    if unseen:
        worst = min(unseen, key=lambda part: part.recall.high)
        among = f", the hardest of {len(unseen)}" * (len(unseen) > 1)
        sentence = f"It never saw {worst.name}{among}, and catches {worst.recall.of('its images')}."
        return Check(
            _worst(*(_above(s.recall, GOOD_RECALL, BAD_RECALL) for s in unseen)),
            title,
            sentence,
            "evaluation",
        )
    card = None if is_outside(workspace, evaluation.model) else registry.card(workspace, evaluation.model)
    for audit in stored_generator_audits(workspace):
        options = audit.options
        same = card and (options.recipe, options.settings) == (card.recipe, card.settings)
        if same and not options.as_published and options.design != "single":
            return Check(_above(audit.pooled[0].auc, GOOD_AUC, BAD_AUC), title, audit.sentence, "generators")
    sentence = (
        "It was not tested on a generator known to be new to it, and detectors often fail on those. "
        "With images of two or more, run `fauxlens audit generators`."
    )
    return Check("unknown", title, sentence, "generators")


def _calibration(test: SplitResult) -> Check:
    title = "Probabilities"
    if test.calibrated is None or (ece := test.calibrated.ece).value is None:
        return Check("unknown", title, "Calibration needs test images of both classes.", "calibration")
    tone: Tone = "good" if ece.high <= GOOD_ECE else "caution" if ece.low > GOOD_ECE else "unknown"
    words = {"good": "mean what they say", "caution": "are not to be taken literally"}.get(
        tone, "need more test images to judge"
    )
    return Check(tone, title, f"They {words}: calibration error is {ece}.", "calibration")


def _audits(workspace: Workspace, model: str) -> Iterator[Check]:
    if robustness := stored_robustness(workspace, model):
        tone: Tone = (
            "caution"
            if any(o.hurts for o in robustness.outcomes)
            else "good"
            if robustness.holds
            else "unknown"
        )
        yield Check(tone, "Edited images", robustness.sentence, "robustness")
    else:
        yield Check("unknown", "Edited images", "Not tested. Run `fauxlens audit robustness`.", "robustness")
    title = "Darker and lighter faces"
    if not (lightness := stored_lightness(workspace, model)):
        yield Check("unknown", title, "Not tested. Run `fauxlens audit lightness`.", "lightness")
    elif lightness.edges:
        trends = [errors for errors in lightness.classes if errors.trend.outcome in ("rises", "falls")]
        even = all(errors.trend.outcome == "none" for errors in lightness.classes)
        sentence = " ".join(
            errors.sentence for errors in trends or lightness.classes[:1] * (not even) or lightness.classes
        )
        yield Check("bad" if trends else "good" if even else "unknown", title, sentence, "lightness")


def _review(evaluation: Evaluation) -> Iterator[Check]:
    for before in evaluation.corrections:
        if before.split != "val" and before.flatters:
            sentence = (
                f"Review changed {before.helped:,} labels of {before.split} that the model disagreed with, "
                "and checked no random sample, so the scores are likely too high. "
                f"Accuracy was {before.accuracy}."
            )
            yield Check("caution", "Test labels", sentence, "evaluation")


def _worst(*tones: Tone) -> Tone:
    return min(tones, key=("bad", "caution", "unknown", "good").index)
