"""The public images behind the starter, as examples whose size and format say little about their label."""

import csv
from collections import defaultdict
from pathlib import Path

from benchmarks.field import example
from core.detectors.protocol import Example
from core.imaging import edits, loader

LISTS = Path(__file__).with_name("starter_sources")
# As `field` was prepared. Among the originals, most of the PNG files are fake.
LONG_SIDE, QUALITY = 768, 85


def files(folder: Path) -> list[Path]:
    """The images of a folder that is laid out as `LABEL/ORIGIN/FILE`."""
    return sorted(folder.glob("*/*/*"))


def as_example(path: Path) -> Example:
    return example(path, path.parts[-3] == "fake", path.parts[-2])


def shrunk_copy(path: Path, copies: Path) -> Path:
    """A copy of an original under `copies`, at most 768 px long and saved as JPEG 85. It is made once."""
    copy = copies.joinpath(*path.parts[-4:]).with_suffix(".jpg")
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        image = edits.shrink(loader.load(str(path), LONG_SIDE).image, LONG_SIDE)
        copy.write_bytes(edits.encode(image, "JPEG", quality=QUALITY))
    return copy


def rows(*tables: Path) -> list[dict[str, str]]:
    return [row for table in tables for row in csv.DictReader(table.read_text("utf-8").splitlines())]


def licences(*lists: Path) -> dict[str, str]:
    """Each origin's repositories, with the licence that they state."""
    found = defaultdict(set)
    for row in rows(*lists):
        found[row["file"].rpartition("/")[0]].add(f"{row['repo']}: {row['licence']}")
    return {origin: "; ".join(sorted(found[origin])) for origin in sorted(found)}
