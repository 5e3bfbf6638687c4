"""Pickers for an image filter. The URL alone holds the filter, so any view can be shared."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from core.manifest.attributes import NONE, PREFIX
from core.manifest.facets import parse_filter
from core.manifest.filters import ALL_TESTS, ImageFilter
from core.manifest.params import decoded, encoded, split_bound
from core.manifest.subsets import subset_title
from core.manifest.summary import Summary
from core.manifest.tables.images import OK
from core.workspace import Workspace
from workbench.widgets.session import model_names
from workbench.widgets.text import literal

ANY = ""
BOUNDS = {"": "", "min_": "from ", "max_": "below "}
PAGE_PARAMS = ("demo", "start", "queue", "text", "like")


def url_filter(workspace: Workspace, *own_params: str) -> ImageFilter:
    """The filter in the URL. An unknown name or model is an error, lest it look as if nothing matched."""
    given = {name: st.query_params.get_all(name) for name in st.query_params}
    others = {name: values for name, values in given.items() if name in (*PAGE_PARAMS, *own_params)}
    wanted = parse_filter(workspace, given, others)
    # The pickers know a condition only by the name and the form that `to_params` gives it.
    if (params := others | {name: [value] for name, value in wanted.to_params().items()}) != given:
        st.query_params.from_dict(params)
    if wanted.model and wanted.model not in model_names():
        from core.models.registry import resolve

        return replace(wanted, model=resolve(workspace, wanted.model))
    return wanted


def url_values(name: str) -> tuple[str, ...]:
    return decoded(name, st.query_params.get(name))


def page_start(total: int, size: int) -> int:
    """Where the URL's page begins, or else the last page."""
    asked = st.query_params.get("start", "")
    start = int(asked[:18]) if asked.isdecimal() else 0
    return start if start < total else max(0, total - 1) // size * size


def set_params(**values: object) -> None:
    """Change the URL's filter, and go back to its first page."""
    for name, value in (values | {"start": None}).items():
        if value:
            st.query_params[name] = encoded(value)
        else:
            st.query_params.pop(name, None)


def bound_to_url(
    name: str, shown: object, parse: Callable[[Any], object] = lambda value: value
) -> dict[str, Any]:
    """The arguments that make a widget show a parameter's value, and change it."""
    key = f"filter-{name}"
    st.session_state[key] = shown
    return {"key": key, "on_change": lambda: set_params(**{name: parse(st.session_state[key])})}


def picker(
    name: str,
    options: Iterable[str],
    *,
    default: str = ANY,
    words: Callable[[str], str] = str,
    empty: str = "any",
    also: Callable[[str], dict[str, Any]] = lambda _: {},
    width: int = 0,
) -> None:
    """A select box for one parameter. `also` gives the other parameters that a choice changes.

    A value that only the URL knows is kept, never quietly dropped.
    """
    value = st.query_params.get(name) or default
    choices = list(dict.fromkeys([default, *options, value]))
    key = f"filter-{name}-{value}"
    st.selectbox(
        name.replace("_", " ").capitalize(),
        choices,
        choices.index(value),
        format_func=lambda choice: words(choice) if choice else empty,
        key=key,
        width=width or "stretch",
        on_change=lambda: set_params(**{name: st.session_state[key]}, **also(st.session_state[key])),
    )


def choose(name: str, options: Collection[str], words: Callable[[str], str] = str, width: int = 300) -> str:
    """One of the options, kept in the URL. A `width` of 0 shares the row.

    It does not use `bind`, which keeps links from setting that parameter.
    """
    first = next(iter(options))
    if st.query_params.get(name, first) not in options:
        del st.query_params[name]
    picker(name, options, default=first, words=words, width=width)
    return st.query_params.get(name, first)


def choose_model() -> str:
    """A model picker kept in the URL. Where there is no model, the page says what to do and ends."""
    if not (names := model_names()):
        st.info("There is no model yet. Training needs labelled images of both kinds.")
        st.page_link("app_pages/overview.py", label="Train one from Home", icon=":material/model_training:")
        st.stop()
    return choose("model", names)


def facet_pickers(counts: Summary, *names: str) -> None:
    """A picker for each of these facets, offering the values that usable images have."""
    for name in names:
        values = sorted((value or NONE for value in counts.by(name, status=OK)), key=lambda v: (v == NONE, v))
        if any(value.startswith("test_") for value in values) and name == "split":
            values.append(ALL_TESTS)
        picker(name, values, words=partial(_listed, name))


def path_box() -> None:
    value = st.query_params.get("search", "")
    key = f"filter-search-{value}"
    st.text_input("Path contains", value, key=key, on_change=lambda: set_params(search=st.session_state[key]))


def other_conditions(workspace: Workspace, wanted: ImageFilter, shown: Collection[str]) -> None:
    """The conditions that came with a link and have no picker, each as a button that removes it."""
    if others := {name: value for name, value in wanted.to_params().items() if name not in shown}:
        with st.container(horizontal=True, gap="xsmall"):
            for name, value in others.items():
                end, field = split_bound(name)
                field = field.removeprefix(PREFIX) if field.startswith(PREFIX) else field.replace("_", " ")
                text = f"{BOUNDS[end]}{field}: {_listed(name, value)}"
                if name == "subset":
                    text = subset_title(workspace, value) or "a list that this workspace does not have"
                st.button(
                    literal(text),
                    key=f"drop-{name}",
                    icon=":material/close:",
                    on_click=set_params,
                    kwargs={name: None},
                )


def _listed(name: str, value: str) -> str:
    return ", ".join(decoded(name, value))
