"""A model's results with real and fake images converted to the same format and size."""

from collections.abc import Iterator

from core.audits.robustness.audit import Robustness
from core.reporting.blocks import Block, Text
from core.reporting.robustness import outcome_table, rate_changes, worst_outcome

NOT_RUN = "Run `fauxlens audit formats` to see the model's scores with both classes converted alike."


def sentence(audit: Robustness) -> str:
    worst = worst_outcome(audit)
    alike = "with both classes converted alike"
    if worst.hurts:
        found = f"{audit.model} does clearly worse {alike}, so it may use a shortcut."
    elif audit.holds:
        found = f"{audit.model} keeps its results {alike}."
    else:
        found = f"Too few images to tell whether {audit.model} keeps its results {alike}."
    return f"{found} With the worst conversion, “{worst.title}”, {rate_changes(audit, worst)}."


def overview(audit: Robustness) -> Iterator[Block]:
    yield Text(sentence(audit), "lead")
    yield outcome_table(audit, "Files")
    yield Text(
        "The same test images of both classes are converted and scored again, with the threshold unchanged. "
        "The quality and the size are the medians of these images. A conversion also removes fine detail, "
        "and it does not remove the traces of earlier compression.",
        "note",
    )
