"""Plotly figures as plain data, so that building one imports nothing."""

from collections.abc import Sequence
from html import escape
from typing import Any

from core.palette import COLOURS
from core.stats.estimate import Estimate

Trace = dict[str, Any]
# Okabe and Ito's colours, without the two that stand for real and fake.
OTHERS = ("#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999")
PERCENT = {"tickformat": "~%", "rangemode": "tozero"}
UNIT = {"range": [-0.02, 1.02]}
DIAGONAL: Trace = {
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": COLOURS[None], "dash": "dot", "width": 1},
    "showlegend": False,
    "hoverinfo": "skip",
}


def plain(text: str) -> str:
    """Plotly reads tags and links in its labels; users' names must stay text."""
    return escape(text, quote=False)


def translucent(colour: str, opacity: float) -> str:
    """`colour` is written `#rrggbb`."""
    return f"rgba{(*bytes.fromhex(colour[1:]), opacity)}"


def figure(
    traces: Sequence[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 300, **layout: Any
) -> dict[str, Any]:
    return {
        "data": list(traces),
        "layout": {
            "xaxis": {"automargin": True, **x},
            "yaxis": {"automargin": True, **y},
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {"orientation": "h", "yanchor": "bottom", "y": 1, "x": 0},
            **layout,
        },
    }


def axis(title: str, *more: dict[str, Any], **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title},
        **{key: value for part in more for key, value in part.items()},
        **settings,
    }


def estimates(
    name: str, places: Sequence[Any], values: Sequence[Estimate], colour: str, along: str = "y", **trace: Any
) -> Trace:
    """Markers with their intervals, measured `along` one axis and placed on the other."""
    places = [plain(place) if isinstance(place, str) else place for place in places]
    return {
        "name": plain(name),
        along: [estimate.value for estimate in values],
        "x" if along == "y" else "y": places,
        f"error_{along}": {
            "array": [e.high - (e.value or 0) for e in values],
            "arrayminus": [(e.value or 0) - e.low for e in values],
            "color": colour,
            "thickness": 1.2,
            "width": 3,
        },
        "mode": "markers",
        "marker": {"color": colour, "size": 9},
        "cliponaxis": False,
        "hovertext": [str(estimate) for estimate in values],
        "hoverinfo": "text",
        **trace,
    }
