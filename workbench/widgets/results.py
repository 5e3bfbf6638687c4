"""Drawing an audit's view, and saying when its stored result is out of date."""

from collections.abc import Callable, Iterable
from html import escape
from typing import TypeVar

import plotly.graph_objects as go
import streamlit as st

from core.audits.evaluation.measure import Evaluation, stored_evaluation
from core.manifest.filters import list_images
from core.manifest.results import Stored
from core.reporting.blocks import OUT_OF_DATE, Block, Chart, KeyFigure, KeyFigures, Pictures, Row, Table, Text
from workbench.widgets import session
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_button, show_message
from workbench.widgets.links import images_link, images_url, linked_chart, linked_table
from workbench.widgets.text import literal

R = TypeVar("R")
PICTURES = 12


def out_of_date(action: str, args: list[str], key: str = "update") -> None:
    """The warning above a result that is out of date, with a button that runs `fauxlens ARGS`."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(OUT_OF_DATE, icon=":material/history:")
        job_button(action, args, key=key)


def shown_result(stored: Stored[R] | None, action: str, args: list[str]) -> Stored[R]:
    """The stored result, under a warning if it is out of date. With none, it offers the job and stops."""
    if stored is None:
        st.info("This has not been measured yet.")
        job_button(action, args, key="measure")
        st.stop()
    if not stored.current:
        out_of_date(f"{action} again", args)
    return stored


def shown_evaluation(model: str) -> Stored[Evaluation]:
    stored = stored_evaluation(session.workspace(), model)
    return shown_result(stored, "Evaluate", ["evaluate", f"--model={model}"])


def show(blocks: Iterable[Block], key: str) -> None:
    for number, block in enumerate(blocks):
        if isinstance(block, Text):
            _text(block, f"{key}-{number}")
        elif isinstance(block, KeyFigures):
            st.html(f"<div class='key-figures'>{''.join(map(_key_figure, block.figures))}</div>")
        elif isinstance(block, Table):
            linked_table(block.columns, block.rows)
        elif isinstance(block, Chart):
            if block.title:
                st.markdown(f"**{literal(block.title)}**")
            _chart(block, f"{key}-{number}")
        elif isinstance(block, Row):
            columns = st.container(key=f"row-{key}-{number}").columns(len(block.blocks))
            for place, (column, part) in enumerate(zip(columns, block.blocks, strict=True)):
                with column:
                    show([part], f"{key}-{number}-{place}")
        else:
            _pictures(block)


def _text(block: Text, key: str) -> None:
    if block.kind == "heading":
        st.subheader(literal(block.text), anchor=False)
    elif block.kind == "lead":
        with st.container(key=f"lead-{key}"):
            show_message(block.text, key)
    else:
        draw: dict[str, Callable[[str], object]] = {"note": st.caption, "warning": st.warning}
        show_message(block.text, key, draw.get(block.kind, st.markdown))


def _chart(block: Chart, key: str) -> None:
    with st.container(key=f"chart-{key}"):
        if block.min_width:
            frame = f".st-key-chart-{key}"
            st.html(
                f"<style>{frame} {{overflow-x: auto}} {frame} > * {{min-width: {block.min_width}px}}</style>"
            )
        linked_chart(go.Figure(block.figure), block.targets, key)


def _key_figure(figure: KeyFigure) -> str:
    link = f' href="{escape(images_url(figure.images))}" target="_self"' if figure.images else ""
    title, value, detail = map(escape, (figure.title, figure.value, figure.detail))
    return f"<a{link}><span>{title}</span><b>{value}</b><small>{detail}</small></a>"


def _pictures(block: Pictures) -> None:
    if images := list_images(session.workspace(), block.images, PICTURES):
        images_link(f"**{literal(block.title)}** · open all", block.images)
        gallery(session.workspace(), images)
