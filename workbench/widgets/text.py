"""Users' text on a page."""

import re

_MARKUP = re.compile(r"[!-/:-@\[-`{-~]")


def literal(text: object) -> str:
    """Escape text for anything that renders Markdown: labels, captions, messages and `st.write`.

    The word joiners keep Streamlit's later passes (emoji codes, bare links, arrows) from matching.
    """
    escaped = _MARKUP.sub(lambda mark: "\\" + mark[0], str(text))
    return re.sub(r"(\\[:@])(?=\S)|(www)|(\\[-<>])(?=\\[->=])", lambda mark: mark[0] + "\u2060", escaped)
