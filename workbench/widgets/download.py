"""The button behind every file that a page hands out."""

from collections.abc import Callable

import streamlit as st


def download_button(
    label: str, data: str | Callable[[], str | bytes], file_name: str, media_type: str, tip: str | None = None
) -> None:
    """`data` may be a function, which is called on a click.

    The click must not rerun the page: a rerun empties the queue to the browser, and if the file's address is
    waiting there, the button spins for ever.
    """
    st.download_button(  # noqa: TID251
        label, data, file_name, media_type, help=tip, on_click="ignore", icon=":material/download:"
    )
