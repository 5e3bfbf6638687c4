"""Browse's filters: several values with live counts, ranges, the model and the order. The URL holds them."""

import re
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from core.manifest.attributes import OwnColumn
from core.manifest.conditions import OUTCOMES
from core.manifest.facets import count_by
from core.manifest.filters import ALL_TESTS, ImageFilter
from core.manifest.params import split_bound
from core.workspace import Workspace
from workbench.widgets.filter_bar import bound_to_url, picker, set_params, url_values
from workbench.widgets.session import model_names
from workbench.widgets.text import literal

ALWAYS = ("label", "split", "generator", "source")
VALUES = ("tag", "label_state", "category", "fold", "left_out", "format", "provenance")
RANGES = ("probability", "added", "width", "height", "side", "quality", "bytes_per_pixel")
TITLES = {
    "probability": "Score",
    "added": "Arrived",
    "side": "Short side",
    "quality": "JPEG quality",
    "outcome": "Model's call",
}
NEED_MODEL = ("outcome", "probability", "logit", "measured", "versus", "versus_outcome", "out_of_fold")
_COUNT = re.compile(r" \([\d,]+\)$")
WIDTH = 230


def title(name: str, own: Mapping[str, OwnColumn]) -> str:
    return own[name].name if name in own else TITLES.get(name, name.replace("_", " ").capitalize())


def values_filter(workspace: Workspace, wanted: ImageFilter, name: str, label: str, width: int = 0) -> None:
    """Any number of a field's values. Each says how many images it has under the other conditions."""
    chosen = url_values(name)
    if name == "outcome":
        texts = {value: value.replace("_", " ") for value in OUTCOMES}
    else:
        counts = dict.fromkeys(chosen, 0) | count_by(workspace, wanted, name)
        if name == "split" and (ALL_TESTS in chosen or any(value.startswith("test_") for value in counts)):
            counts[ALL_TESTS] = sum(n for value, n in counts.items() if value.startswith("test"))
        texts = {value: f"{value} ({counts[value]:,})" for value in sorted(counts, key=lambda v: -counts[v])}
    values = {text: value for value, text in texts.items()}

    def parse(picked: list[str]) -> list[str]:  # a count may have changed since the browser drew it
        return [values.get(text) or _COUNT.sub("", text) for text in picked]

    st.multiselect(
        literal(label),
        list(values),
        placeholder="any",
        accept_new_options=name != "outcome",
        select_all=False,
        width=width or "stretch",
        **bound_to_url(name, [texts.get(value, value) for value in chosen], parse),
    )


def range_filter(name: str, label: str, *, dates: bool) -> None:
    with st.container(
        horizontal=True, wrap=False, gap="xsmall", width=WIDTH + 40, vertical_alignment="bottom"
    ):
        for end, words in (("min_", f"{literal(label)} from"), ("max_", "before" if dates else "below")):
            given = st.query_params.get(end + name)
            if dates:
                day = (
                    date.fromisoformat(given[:10]) if given and re.match(r"\d{4}-\d\d-\d\d", given) else None
                )
                st.date_input(
                    words, None, date.min, date.max, format="YYYY-MM-DD", **bound_to_url(end + name, day)
                )
            else:
                st.text_input(
                    words,
                    placeholder="0 to 1" if name == "probability" else "any",
                    **bound_to_url(end + name, given or ""),
                )


def more_filters(workspace: Workspace, wanted: ImageFilter, own: Mapping[str, OwnColumn]) -> list[str]:
    """A control for each other filter that is set or was asked for. Returns the parameters that they show."""
    scored = ["outcome", *RANGES] if wanted.model else RANGES[1:]
    in_url = [split_bound(name)[1] for name in wanted.to_params()]
    asked = st.session_state.setdefault("asked_filters", [])
    asked += [name for name in in_url if name not in asked]  # emptying a control does not remove it
    shown = []
    for name in (name for name in asked if name in (*VALUES, *scored, *own)):
        kind = own[name].kind if name in own else "time" if name == "added" else "number" * (name in RANGES)
        if kind in ("number", "time"):
            range_filter(name, title(name, own), dates=kind == "time")
            shown += [f"min_{name}", f"max_{name}"]
        else:
            values_filter(workspace, wanted, name, title(name, own), WIDTH)
            shown.append(name)
    return shown


def filter_adder(wanted: ImageFilter, own: Mapping[str, OwnColumn]) -> None:
    def add() -> None:
        name, st.session_state.new_filter = st.session_state.new_filter, None
        asked = st.session_state.setdefault("asked_filters", [])
        asked += [name] * (name not in asked)
        if name in NEED_MODEL and not wanted.model:
            set_params(model=model_names()[0])

    names = [name for name in (*own, *VALUES, "outcome", *RANGES) if name not in NEED_MODEL or model_names()]
    st.selectbox(
        "Add a filter",
        names,
        None,
        partial(title, own=own),
        key="new_filter",
        on_change=add,
        placeholder="Choose",
    )


def sort_picker(wanted: ImageFilter, own: Mapping[str, OwnColumn]) -> None:
    def words(order: str) -> str:
        return f"{title(order.removeprefix('-'), own)} {'↓' if order.startswith('-') else '↑'}"

    def also(order: str) -> dict[str, Any]:
        return {"model": wanted.model or model_names()[0]} if order.removeprefix("-") in NEED_MODEL else {}

    names = [name for name in (*RANGES, "path", *own) if name not in NEED_MODEL or model_names()]
    picker(
        "sort", [sign + name for name in names for sign in ("-", "")], words=words, empty="default", also=also
    )


def model_picker(wanted: ImageFilter) -> None:
    def also(model: str) -> dict[str, Any]:
        """Without a model, the conditions on its scores go too."""
        gone = [name for name in wanted.to_params() if split_bound(name)[1] in NEED_MODEL]
        gone += ["sort"] * ((wanted.sort or "").removeprefix("-") in NEED_MODEL)
        return {} if model else dict.fromkeys(gone)

    picker("model", model_names(), empty="not chosen", also=also)
