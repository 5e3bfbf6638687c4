"""A row of thumbnails with captions."""

from collections.abc import Sequence
from html import escape
from typing import Any

import streamlit as st

from core.palette import COLOURS
from core.workspace import Workspace
from workbench.pictures import picture_url

_STYLE = """<style>
.gallery {display: grid; grid-template-columns: repeat(auto-fill, minmax(150px, 1fr)); gap: 10px}
.gallery figure {margin: 0; font-size: 12px; overflow: hidden; white-space: nowrap}
.gallery img {width: 100%; aspect-ratio: 1; object-fit: contain; background: #8881; border-bottom: 4px solid}
</style>"""


def gallery(workspace: Workspace, images: Sequence[Any]) -> None:
    """Show rows of `images_query`. A click opens the untouched original."""
    st.html(_STYLE + f"<div class='gallery'>{''.join(_figure(workspace, image) for image in images)}</div>")


def _figure(workspace: Workspace, image: Any) -> str:
    score = None if image.probability is None else f"{image.probability:.0%} fake"
    caption = " · ".join(filter(None, (image.label or "no label", score, image.split)))
    return (
        f'<figure title="{escape(image.path)}">'
        f'<a href="{picture_url(workspace, image.sha256, "original")}" target="_blank">'
        f'<img loading="lazy" src="{picture_url(workspace, image.sha256)}" '
        f'style="border-color: {COLOURS[image.label]}"></a>'
        f"<figcaption>{escape(caption)}<br>{escape(image.generator or image.source or '')}"
        "</figcaption></figure>"
    )
