"""Error rates by slice: by one column, and the slices that are worse than the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from core.audits.evaluation.by_column import ColumnRates
from core.audits.evaluation.slices import Slice
from core.audits.evaluation.worst import LEVEL, WorseSlice, WorstSlices
from core.manifest.attributes import PREFIX
from core.manifest.filters import ALL_TESTS, ImageFilter
from core.reporting.blocks import Block, Cell, Table, Text, count, share
from core.wording import counted

MOST_ROWS = 100
FACETS = {"side": "Short side (px)", "quality": "JPEG quality", "format": "Format", "category": "Category"}
_ERRORS = {"real": ("False positives", "false_positive"), "fake": ("Misses", "false_negative")}


def facet_title(facet: str) -> str:
    return facet.removeprefix(PREFIX) if facet.startswith(PREFIX) else FACETS.get(facet, facet.capitalize())


def narrowed(images: ImageFilter, part: Slice | WorseSlice) -> ImageFilter:
    label = {"generator": "fake", "source": "real"}.get(part.facet)
    return images.with_params({"label": label, **part.conditions})


def error_count(part: Slice) -> int:
    return part.recall.count - (part.recall.hits or 0) + (part.false_positive_rate.hits or 0)


def not_measured(left_out: int, unscored: int) -> str:
    """A sentence to append to another, or nothing."""
    reasons = {"grouped with images it has seen": left_out, "without a score": unscored}
    dropped = " and ".join(f"{number:,} {reason}" for reason, number in reasons.items() if number)
    return f" Left out: {dropped}." if dropped else ""


def slice_table(images: ImageFilter, parts: Sequence[Slice], most: int) -> Iterator[Block]:
    """The slices of one facet. Of more than `most`, those with the most errors are shown."""
    shown = sorted(parts, key=error_count, reverse=True)[:most] if len(parts) > most else parts
    rows: list[list[Cell]] = [
        [
            (part.name, within := narrowed(images, part)),
            count(part.recall.count + part.false_positive_rate.count, within),
            share(part.recall, replace(within, outcome="true_positive")),
            share(part.false_positive_rate, replace(within, outcome="false_positive")),
        ]
        for part in shown
    ]
    yield Table([facet_title(parts[0].facet), "Images", "Recall", "False-positive rate"], rows)
    if len(parts) > most:
        yield Text(f"These {most} have the most errors; `evaluate --json` has more.", "note")


def worst(images: ImageFilter, result: WorstSlices) -> Iterator[Block]:
    if not result.tried:
        return
    yield Text("The worst slices", "heading")
    tried = counted(result.tried, "comparison")
    if not result.found:
        yield Text(f"No slice has clearly more errors than the other images, in {tried}.")
        return
    rows: list[list[Cell]] = []
    for part in result.found:
        within, (errors, outcome) = narrowed(images, part), _ERRORS[part.label]
        rows.append(
            [
                (f"{facet_title(part.facet)}: {part.name}", within),
                errors,
                share(part.error_rate, replace(within, outcome=outcome)),
                part.elsewhere.brief,
            ]
        )
    yield Table(["Slice", "Errors", "Rate in the slice", "Rate in the other images"], rows)
    yield Text(
        f"These slices have more errors than chance explains, allowing for {tried}. Chance alone would "
        f"list a slice in at most {LEVEL:.0%} of evaluations. Slices can overlap and share one cause.",
        "note",
    )


def by_column(rates: ColumnRates) -> Iterator[Block]:
    where = "test and held-out images" if rates.split == ALL_TESTS else rates.split
    dropped = not_measured(rates.left_out, rates.unscored)
    if not rates.slices:
        yield Text(f"{rates.model} has no measured image in {where}.{dropped}", "lead")
        return
    images = ImageFilter(model=rates.model, split=rates.split, measured=1)
    parts = ("detects", rates.overall.recall, "fakes"), ("flags", rates.overall.false_positive_rate, "reals")
    overall = " and ".join(f"{verb} {rate.of(things)}" for verb, rate, things in parts if rate.count)
    yield Text(f"On {where}, {rates.model} {overall}.{dropped}", "lead")
    yield from slice_table(images, rates.slices, MOST_ROWS)
    yield from worst(images, rates.worst)
