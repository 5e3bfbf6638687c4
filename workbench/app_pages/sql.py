"""Read-only SQL over the manifest."""

import io
from typing import Any

import pandas as pd
import streamlit as st

from core.errors import FauxlensError
from core.manifest.results import workspace_fingerprint
from core.manifest.sql import query
from core.manifest.sql_context import images_named, schema
from core.manifest.sql_examples import EXAMPLES
from core.manifest.subsets import save_subset
from core.models.promotion import champion
from core.spreadsheet import write_csv
from core.wording import counted
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.gallery import gallery
from workbench.widgets.links import REVIEW, images_button
from workbench.widgets.text import literal

ROWS, SECONDS, BYTES, THUMBNAILS = 10_000, 15, 50 << 20, 24
TITLE = "A query's result"


def forget_result() -> None:
    st.session_state.pop("sql_result", None)


def take_example() -> None:
    if title := st.session_state.sql_example:
        st.session_state.sql_text = EXAMPLES[title]
    forget_result()


def as_csv(columns: list[str], rows: list[list[Any]]) -> bytes:
    write_csv(text := io.StringIO(newline=""), columns, rows)
    return text.getvalue().encode("utf-8-sig")


st.title("SQL")
workspace = session.workspace()
st.session_state.setdefault("sql_text", st.session_state.get("sql_last", next(iter(EXAMPLES.values()))))
editor, reference = st.columns((3, 1), gap="medium")
with reference.container(height=340, border=False):
    st.caption("Views and their columns")
    for view, names in schema(workspace).items():
        st.expander(literal(view)).code("\n".join(names), language=None)
editor.selectbox(
    "Example",
    list(EXAMPLES),
    None,
    key="sql_example",
    on_change=take_example,
    placeholder="Start from an example",
)
with editor.form("sql", border=False):
    text = st.session_state.sql_last = st.text_area("Query", key="sql_text", height=170)
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = st.form_submit_button("Run", type="primary", icon=":material/play_arrow:")
        st.caption(f"Ctrl+Enter runs it too. Queries only read, for at most {SECONDS} s and {ROWS:,} rows.")

# The result is kept, so that a button acts on the rows that were on screen.
fingerprint = workspace_fingerprint(workspace)
if asked or st.session_state.get("sql_result", [None])[0] != (workspace, text):
    try:
        with query(workspace, text, ROWS, SECONDS, BYTES) as result:
            st.session_state.sql_result = (
                (workspace, text),
                fingerprint,
                result.columns,
                list(result.rows),
                result.truncated,
            )
    except FauxlensError as error:
        st.error(literal(error))
        st.stop()
_, queried, columns, rows, truncated = st.session_state.sql_result
if queried != fingerprint:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning("Out of date: the workspace has changed since this query ran.", icon=":material/history:")
        st.button("Run again", type="primary", on_click=forget_result)
named = (row[columns.index("image_id")] for row in rows) if "image_id" in columns else ()
ids = list(dict.fromkeys(value for value in named if isinstance(value, int)))

with st.container(horizontal=True, vertical_alignment="center"):
    more = " There are more. Narrow the query to see them." if truncated else ""
    st.markdown(f"**{counted(len(rows), 'row')}.**{more}", width="stretch")
    if ids:
        if st.button("Review these", type="primary", icon=":material/keyboard:"):
            st.switch_page(
                REVIEW, query_params={"queue": "filter"} | save_subset(workspace, ids, TITLE).to_params()
            )
        images_button("Browse these", workspace, ids, TITLE, key="sql_browse")
    download_button("CSV", lambda: as_csv(columns, rows), "query.csv", "text/csv")
if ids:
    gallery(workspace, images_named(workspace, ids[:THUMBNAILS], champion(workspace).model))
    if len(ids) > THUMBNAILS:
        st.caption(f"The first {THUMBNAILS} of {len(ids):,} images.")
st.dataframe(
    pd.DataFrame(rows, columns=columns, dtype=object).convert_dtypes(), hide_index=True, placeholder=""
)
