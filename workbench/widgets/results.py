"""Drawing an audit's view, and keeping its stored result abreast of the labels."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import plotly.graph_objects as go
import streamlit as st

from core.audits.evaluation.measure import Evaluation, measure, stored_evaluation
from core.audits.store import is_small
from core.manifest.filters import list_images
from core.reporting.blocks import Block, Chart, Pictures, Row, Table, Text
from workbench.widgets import session
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_button
from workbench.widgets.links import images_link, linked_chart, linked_table
from workbench.widgets.text import literal

R = TypeVar("R")
PICTURES = 12
STALE = "The labels, splits or scores have changed since this was measured, so its counts may be out of date."


def current_result(
    stored: Callable[..., R | None], measure: Callable[[], R] | None, action: str, args: list[str]
) -> R:
    """The stored result. One that is out of date is measured again where that is quick, and else says so.

    Where there is none, the page offers the command `args` as a job and ends.
    """
    if result := stored(current=True):
        return result
    if (result := stored()) and measure and is_small(session.workspace()):
        with st.spinner("Measuring with the newest labels"):
            return measure()
    if result:
        st.warning(STALE)
    else:
        st.info("This has not been measured yet.")
    job_button(action, args, key="measure")
    if result is None:
        st.stop()
    return result


def current_evaluation(model: str) -> Evaluation:
    workspace = session.workspace()
    stored, again = partial(stored_evaluation, workspace, model), partial(measure, workspace, model)
    return current_result(stored, again, "Evaluate", ["evaluate", f"--model={model}"])


def show(blocks: Iterable[Block], key: str) -> None:
    for number, block in enumerate(blocks):
        if isinstance(block, Text):
            _text(block)
        elif isinstance(block, Table):
            linked_table(block.columns, block.rows)
        elif isinstance(block, Chart):
            if block.title:
                st.markdown(f"**{literal(block.title)}**")
            linked_chart(go.Figure(block.figure), block.targets, f"{key}-{number}")
        elif isinstance(block, Row):
            for place, (column, part) in enumerate(
                zip(st.columns(len(block.blocks)), block.blocks, strict=True)
            ):
                with column:
                    show([part], f"{key}-{number}-{place}")
        else:
            _pictures(block)


def _text(block: Text) -> None:
    text = literal(block.text)
    if block.kind == "heading":
        st.subheader(text, anchor=False)
    elif block.kind == "note":
        st.caption(text)
    elif block.kind == "warning":
        st.warning(text)
    else:
        st.markdown(f"**{text}**" if block.kind == "lead" else text)


def _pictures(block: Pictures) -> None:
    if images := list_images(session.workspace(), block.images, PICTURES):
        images_link(f"**{literal(block.title)}** · open all", block.images)
        gallery(session.workspace(), images)
