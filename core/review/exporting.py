"""The whole record of decisions as CSV, which `importing` reads back."""

from collections.abc import Iterator
from typing import Any, TextIO

from sqlalchemy import Connection, select

from core.manifest.database import reading
from core.manifest.labels import histories, in_force
from core.manifest.pictures import files, first_files
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import IMAGE_PATH, Content, Image
from core.parallel import batched
from core.spreadsheet import write_csv
from core.workspace import Workspace

NO_SCORE = "no_score"
"""In the column `picked`: no score chose the image. An empty cell does not say that."""
FIELDS = (
    "decision",
    "reviewer",
    "cause",
    "note",
    "created_at",
    "queue",
    "picked",
    "second",
    "action",
    "overrules",
)
"""The columns that are stored in the table `decisions` under the same name."""
COLUMNS = ("path", "sha256", *FIELDS, "in_force", "decision_id", "pixel_hash")


def export_decisions(workspace: Workspace, stream: TextIO) -> None:
    """Write every decision and undo, picture by picture, oldest first."""
    with reading(workspace) as connection:
        write_csv(stream, COLUMNS, ([row[name] for name in COLUMNS] for row in _rows(connection)))


def _rows(connection: Connection) -> Iterator[dict[str, Any]]:
    """A picture is named by its first usable file as that is now, or else by the last file that held it."""
    any_file = files(Image.picture_id, IMAGE_PATH, Content.sha256, Content.pixel_hash).order_by(Image.id)
    for ids in batched(connection.scalars(select(Decision.picture_id).distinct()), 5_000):
        names = {
            file.picture_id: file._asdict()
            for query in (any_file, first_files(Content.pixel_hash))
            for file in connection.execute(query.where(Image.picture_id.in_(ids)))
        }
        for picture, history in histories(connection, ids).items():
            current = {row.id for row in in_force(history)}
            for row in history:
                own = {"picked": row.picked or NO_SCORE, "in_force": row.id in current, "decision_id": row.id}
                yield names[picture] | row._asdict() | own
