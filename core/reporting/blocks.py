"""The few things that a result is shown with. All text is plain; whoever draws it escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from core.manifest.filters import ImageFilter
from core.stats.estimate import TOO_FEW, Estimate

Cell = str | tuple[str, ImageFilter]
FEWEST_FOR_FIGURE = 10  # 0 of 4 passes as an estimate, but "0.0%" in large type would mislead
OUT_OF_DATE = "Out of date: something that this result depends on, such as images or labels, has changed."


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["lead", "heading", "plain", "note", "warning"] = "plain"


@dataclass(frozen=True)
class KeyFigure:
    title: str
    value: str
    detail: str
    """Its interval and count."""
    images: ImageFilter | None = None


@dataclass(frozen=True)
class KeyFigures:
    """The few large numbers that a result opens with."""

    figures: Sequence[KeyFigure]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Chart:
    """A Plotly figure as plain data. `targets[trace][point]` are the images behind the first traces."""

    title: str
    figure: dict[str, Any]
    targets: Sequence[Sequence[ImageFilter]] = field(default_factory=list)
    min_width: int = 0
    """In pixels. On a narrower page it scrolls sideways."""


@dataclass(frozen=True)
class Pictures:
    title: str
    images: ImageFilter


@dataclass(frozen=True)
class Row:
    """Side by side, where there is room."""

    blocks: Sequence["Block"]


Block = Text | KeyFigures | Table | Chart | Pictures | Row


def count(number: int, images: ImageFilter) -> Cell:
    return (f"{number:,}", images) if number else "0"


def share(estimate: Estimate, hits: ImageFilter) -> Cell:
    """A rate with its interval and counts, which opens the images of its numerator."""
    if not estimate.count or estimate.hits is None:
        return "–"
    text = f"{estimate.brief}, {estimate.basis}"
    return (text, hits) if estimate.hits else text


def measure(estimate: Estimate | None, images: ImageFilter | None = None) -> Cell:
    """Any other estimate, which opens the images that it was measured on."""
    if estimate is None or estimate.value is None:
        return "–"
    return (estimate.brief, images) if images else estimate.brief


def key_figure(title: str, estimate: Estimate | None, images: ImageFilter | None = None) -> KeyFigure:
    """An estimate in large type. One that is too uncertain shows no value, since a reader would trust it."""
    if estimate is None:
        return KeyFigure(title, "–", "not measured")
    if estimate.too_few or estimate.count < FEWEST_FOR_FIGURE:
        return KeyFigure(title, "–", f"{TOO_FEW}; {estimate.basis}", images)
    return KeyFigure(title, estimate.point, f"{estimate.interval}; {estimate.basis}", images)
