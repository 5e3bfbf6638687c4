"""Results and images as HTML for a notebook. It needs no script and makes no request."""

import base64
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from core.errors import FauxlensError
from core.imaging.containers import read_unchanged
from core.imaging.display import thumbnail
from core.palette import COLOURS
from core.reporting.blocks import Block
from core.reporting.templates import template

TILES = 12


def blocks_html(blocks: Iterable[Block]) -> str:
    return template("notebook").render(blocks=blocks, tiles=())


def images_html(images: pd.DataFrame) -> str:
    """Thumbnails of the first rows, which need a `path`."""
    return template("notebook").render(blocks=(), tiles=_tiles(images.head(TILES)))


def _tiles(images: pd.DataFrame) -> Iterator[dict[str, str]]:
    for cells in images.to_dict("records"):
        row: dict[Any, Any] = {name: value for name, value in cells.items() if pd.notna(value) is True}
        if "path" not in row:
            continue
        path, source = str(row["path"]), ""
        facts = [PurePosixPath(path).name, row.get("label")]
        if isinstance(probability := row.get("probability"), float):
            facts.append(f"P(fake) {probability:.2f}")
        try:
            data, media_type = thumbnail(read_unchanged(path, row.get("sha256")))
            source = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
        except FauxlensError as error:
            facts.append(str(error))
        colour = COLOURS.get(row.get("label"), COLOURS[None])
        yield {"source": source, "colour": colour, "caption": ", ".join(map(str, filter(None, facts)))}
