"""The sentences about review, for its pages and its commands."""

from collections import Counter

from core.review.importing import ImportedDecisions
from core.review.similarity import MIN_IMAGES, Indexed
from core.review.summary import Agreement, TriageSummary
from core.wording import counted


def describe_summary(summary: TriageSummary) -> str:
    if not (reviewed := sum(summary.states.values())):
        return "No image has been reviewed yet."
    tags: Counter[str] = Counter()
    for row in summary.causes:
        if row.label == "real":
            tags[row.cause] += row.images
    sentence = f"Images reviewed: {reviewed:,}. Declared labels reversed: {summary.corrected:,}."
    if summary.model and tags:
        ((cause, count),) = tags.most_common(1)
        share = f"{count:,} of {counted(tags.total(), 'tag')}"
        sentence += f" The commonest cause of false positives is {cause} ({share})."
    return sentence


def describe_agreement(agreement: Agreement) -> str:
    if not agreement.share.count:
        return "No decision has had a blind second review yet."
    return f"Second reviews agree with the first in {agreement.share}; Cohen's kappa is {agreement.kappa}."


def describe_import(result: ImportedDecisions) -> str:
    parts = [f"Decisions recorded: {result.recorded:,}; already here: {result.known:,}."]
    if result.unmatched:
        first = result.unmatched[0]
        parts.append(f"Rows whose image is not here: {len(result.unmatched):,}, from line {first}.")
    if result.by_score:
        parts.append(
            f"Images that count as picked by score: {result.by_score:,}. "
            "Those that had no label will be used for training only."
        )
    if result.disputed:
        parts.append(
            f"Images on which reviewers now differ: {result.disputed:,}; see the Disagreements queue."
        )
    return " ".join(parts + [f"To take it back: fauxlens review undo {action}" for action in result.actions])


def describe_index(result: Indexed) -> str:
    if not result.on_map:
        return f"There is no map: it needs at least {MIN_IMAGES} images with embeddings."
    return f"The index holds {counted(result.images, 'image')}, and the map {result.on_map:,}."
