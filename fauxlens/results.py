"""Results that display themselves in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from core.reporting.blocks import Block

T = TypeVar("T")


class Result(Generic[T]):
    """What an audit found, as the workbench shows it."""

    def __init__(self, value: T, rows: Iterable[Any], blocks: Iterable[Block]) -> None:
        from core.reporting.frames import records_frame

        self.value = value
        """The whole result, with the fields that the command's `--json` prints."""
        self.table: pd.DataFrame = records_frame(rows)
        """Its main figures. Each has `_low` and `_high` for its 95% interval, and `_count`."""
        self._blocks = list(_flattened(blocks))

    @property
    def charts(self) -> dict[str, Figure]:
        """Plotly figures, by title."""
        from plotly.graph_objects import Figure

        from core.reporting.blocks import Chart

        return {block.title: Figure(block.figure) for block in self._blocks if isinstance(block, Chart)}

    def __repr__(self) -> str:
        from core.reporting.blocks import Text

        sentences = [block.text for block in self._blocks if isinstance(block, Text) and block.kind == "lead"]
        return "\n".join([*sentences, repr(self.table)])

    def _repr_html_(self) -> str:
        from core.reporting.notebook import blocks_html

        return blocks_html(self._blocks)


def _flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    from core.reporting.blocks import Row

    for block in blocks:
        yield from _flattened(block.blocks) if isinstance(block, Row) else [block]


@dataclass(frozen=True)
class ReviewLink:
    """The address of a review queue."""

    url: str
    images: int

    def _repr_html_(self) -> str:
        from core.wording import counted

        return f'<a href="{escape(self.url)}" target="_blank">Review {counted(self.images, "image")}</a>'
