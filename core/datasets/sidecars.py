"""WebDataset's labels: the `.cls` and `.json` files that share an image's name in a tar archive."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from core.datasets.scan import Found
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import read_bytes

# WebDataset's key for a sample is the member's name up to the first dot of its last part.
_MEMBER = re.compile(r"(?P<key>(?P<shard>.*?\.tar)/(.*/)?[^./]+)\.(?P<suffix>[^/]+)", re.IGNORECASE)

Samples = dict[str, list[str]]
"""The sidecar files of each image."""


def shards_with_sidecars(files: Iterable[Found]) -> dict[str, Samples]:
    """Reads nothing."""
    members = [(found, member) for found in files if (member := _member(found.path))]
    sidecars = defaultdict(list)
    for found, member in members:
        if member["suffix"].lower() in ("cls", "json"):
            sidecars[member["key"]].append(found.path)
    shards: dict[str, Samples] = defaultdict(dict)
    for found, member in members:
        if found.kind == "image" and member["key"] in sidecars:
            shards[member["shard"]][found.path] = sidecars[member["key"]]
    return shards


def read_sidecars(paths: Iterable[str]) -> dict[str, Any]:
    """One image's row: the keys of its JSON object, and the column `cls`."""
    row: dict[str, Any] = {}
    for path in paths:
        try:
            text = read_bytes(path).decode("utf-8-sig")
            cells = json.loads(text) if path.lower().endswith(".json") else {"cls": text}
        except (UnreadableImageError, ValueError) as error:
            raise FauxlensError(f"{path} cannot be read: {error}.") from None
        row |= cells if isinstance(cells, dict) else {"json": cells}
    return row


def _member(path: str) -> re.Match[str] | None:
    return _MEMBER.fullmatch(path) if ".tar/" in path.lower() else None
