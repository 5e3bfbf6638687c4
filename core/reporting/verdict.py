"""Can this model be trusted? The stored audits, each reduced to a tone and a sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from core.audits.evaluation.measure import Evaluation, SplitResult, is_external, stored_evaluation
from core.audits.generators.audit import stored_generator_audits
from core.audits.lightness.audit import stored_lightness
from core.audits.robustness.audit import stored_robustness
from core.curation.shortcuts.audit import SHORTCUT_AUC, stored_shortcuts
from core.models import registry
from core.reporting import evaluation as evaluation_view
from core.reporting import generators, lightness, robustness
from core.stats.estimate import Estimate
from core.wording import counted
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
    current: bool = True

    def dated(self, current: bool) -> "Check":
        """A check that rests on a result which is out of date is marked, and is never good."""
        if current:
            return self
        tone: Tone = "unknown" if self.tone == "good" else self.tone
        return replace(self, tone=tone, current=False)


@dataclass(frozen=True)
class ModelVerdict:
    model: str
    tone: Tone
    headline: str
    checks: list[Check]


def verdict(workspace: Workspace, model: str | None = None) -> ModelVerdict:
    """Judge a model by what has been measured. What was not measured is never good."""
    name = registry.resolve(workspace, model)
    if not (stored := stored_evaluation(workspace, name)):
        return ModelVerdict(name, "unknown", "This model has not been measured. Run `fauxlens evaluate`.", [])
    evaluation = stored.value
    if not (test := evaluation.headline):
        why = evaluation_view.sentences(evaluation)[0] if stored.current else "Run `fauxlens evaluate`."
        return ModelVerdict(name, "unknown", f"This model has not been measured. {why}", [])
    measured = [
        _separation(test),
        _false_positives(evaluation),
        _shortcuts(workspace, test),
        _unseen(workspace, evaluation),
        _calibration(test),
        *_review(evaluation),
    ]
    checks = [check.dated(stored.current) for check in measured]
    checks += [_robustness(workspace, name), *_lightness(workspace, name)]
    return ModelVerdict(name, *_headline(checks), checks)


def _headline(checks: list[Check]) -> tuple[Tone, str]:
    def titles(heading: str, listed: Iterable[Check]) -> str:
        names = ", ".join(check.title.lower() for check in listed)
        return f" {heading}: {names}." if names else ""

    dated = titles("Out of date", (check for check in checks if not check.current))
    dated += " `fauxlens audit update` measures them again." * bool(dated)
    if failed := titles("It fails on", (check for check in checks if check.tone == "bad")):
        return "bad", f"Do not rely on this model yet.{failed}{dated}"
    weak = titles("Weak points", (check for check in checks if check.tone == "caution"))
    unknown = titles(
        "Not known yet", (check for check in checks if check.tone == "unknown" and check.current)
    )
    if weak or unknown or dated:
        return "caution", f"Use this model with care.{weak}{unknown}{dated}"
    return "good", "This model passed every check. Its scores can guide a review."


def _above(estimate: Estimate, good: float, bad: float) -> Tone:
    if estimate.value is None or (estimate.too_few and estimate.high >= bad):
        return "unknown"
    return "good" if estimate.low >= good else "bad" if estimate.value < bad else "caution"


def _separation(test: SplitResult) -> Check:
    recall = test.confusion.recall
    tones = _above(test.auc, GOOD_AUC, BAD_AUC), _above(recall, GOOD_RECALL, BAD_RECALL)
    ranking = "" if test.auc.value is None else f" AUC is {test.auc.brief}."
    sentence = f"On {test.split} its recall is {recall}.{ranking}"
    return Check(
        _worst(*tones), "Detecting fakes", sentence if recall.count else "No fake was tested.", "evaluation"
    )


def _false_positives(evaluation: Evaluation) -> Check:
    rates = {
        r.split: r.confusion.false_positive_rate
        for r in evaluation.tests
        if r.confusion.false_positive_rate.count
    }
    if not rates:
        return Check("unknown", "False positives", "No real image was tested.", "evaluation")
    split = max(rates, key=lambda name: rates[name].low)
    worst = rates[split]
    passed = Estimate(1 - (worst.value or 0), 1 - worst.high, 1 - worst.low, worst.count)
    sentence = f"On {split}{', its worst set,' * (len(rates) > 1)} it flags {worst.of('reals')}."
    return Check(
        _above(passed, 1 - GOOD_FALSE_POSITIVES, 1 - BAD_FALSE_POSITIVES),
        "False positives",
        sentence,
        "evaluation",
    )


def _shortcuts(workspace: Workspace, test: SplitResult) -> Check:
    title, baseline = "Shortcuts", test.baseline
    if baseline is None or baseline.value is None or test.auc.value is None:
        return Check(
            "unknown", title, "There is no baseline from file properties to compare with.", "shortcuts"
        )
    sentence = f"File properties alone, such as size and format, reach AUC {baseline.brief}."
    audit = stored_shortcuts(workspace)
    tone: Tone
    if baseline.low <= SHORTCUT_AUC and not (audit and audit.value.shortcut):
        tone, meaning = "unknown" if baseline.too_few else "good", "That is too near chance to be a shortcut."
    elif test.auc.low > baseline.high:
        tone, meaning = "caution", "The model does better, but the data may flatter it."
    else:
        tone = "bad" if baseline.value >= test.auc.value else "caution"
        meaning = "The model is not shown to do better, so its score may come from a flaw of the data."
    check = Check(tone, title, f"{sentence} {meaning}" if tone != "unknown" else sentence, "shortcuts")
    return check.dated(audit is None or audit.current)


def _unseen(workspace: Workspace, evaluation: Evaluation) -> Check:
    title = "New generators"
    unseen = [s for r in evaluation.tests for s in r.slices if s.facet == "generator" and s.seen is False]
    if unseen:
        worst = min(unseen, key=lambda part: part.recall.high)
        among = f", the hardest of {len(unseen)}" * (len(unseen) > 1)
        sentence = f"It never saw {worst.name}{among}, and detects {worst.recall.of('its images')}."
        return Check(
            _worst(*(_above(s.recall, GOOD_RECALL, BAD_RECALL) for s in unseen)),
            title,
            sentence,
            "evaluation",
        )
    card = None if is_external(workspace, evaluation.model) else registry.card(workspace, evaluation.model)
    for stored in stored_generator_audits(workspace):
        audit, options = stored.value, stored.value.options
        same = card and (options.recipe, options.settings) == (card.recipe, card.settings)
        if same and not options.as_published and options.scheme != "single":
            tone = _above(audit.pooled[0].auc, GOOD_AUC, BAD_AUC)
            return Check(tone, title, generators.sentence(audit), "generators").dated(stored.current)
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


def _robustness(workspace: Workspace, model: str) -> Check:
    title = "Edited images"
    if not (stored := stored_robustness(workspace, model)):
        return Check("unknown", title, "Not tested. Run `fauxlens audit robustness`.", "robustness")
    audit = stored.value
    tone: Tone = "caution" if any(o.hurts for o in audit.outcomes) else "good" if audit.holds else "unknown"
    return Check(tone, title, robustness.sentence(audit), "robustness").dated(stored.current)


def _lightness(workspace: Workspace, model: str) -> Iterator[Check]:
    """There is no check only where a current audit has found no face."""
    title = "Darker and lighter faces"
    if not (stored := stored_lightness(workspace, model)):
        yield Check("unknown", title, "Not tested. Run `fauxlens audit lightness`.", "lightness")
    elif stored.value.edges:
        classes = stored.value.classes
        trends = [errors for errors in classes if errors.trend.outcome in ("rises", "falls")]
        even = all(errors.trend.outcome == "none" for errors in classes)
        sentence = " ".join(map(lightness.class_sentence, trends or (classes if even else classes[:1])))
        tone: Tone = "bad" if trends else "good" if even else "unknown"
        yield Check(tone, title, sentence, "lightness").dated(stored.current)
    elif not stored.current:
        yield Check("unknown", title, lightness.sentence(stored.value), "lightness").dated(False)


def _review(evaluation: Evaluation) -> Iterator[Check]:
    for before in evaluation.corrections:
        if before.split != "val" and before.flatters:
            sentence = (
                f"Review changed {counted(before.helped, 'label')} of {before.split} that the model "
                "disagreed with, and checked no random sample, so the scores are likely too high. "
                f"Accuracy was {before.accuracy}."
            )
            yield Check("caution", "Test labels", sentence, "evaluation")


def _worst(*tones: Tone) -> Tone:
    return min(tones, key=("bad", "caution", "unknown", "good").index)
