"""Another detector's predictions, read from a table, so that it is audited like any model."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import insert, select

from core.datasets.matching import PathIndex
from core.errors import FauxlensError, UsageError
from core.manifest.database import reading, writing
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH, OK, Image, Root
from core.manifest.tables.models import ModelRow, Prediction
from core.models.registry import check_new_model
from core.parallel import batched
from core.wording import counted
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.datasets.tables import Record

EXTERNAL = "predictions"
"""The recipe of a model that is only a table of another detector's scores."""
_PROBABILITY = ("probability", "fake_probability", "prob_fake", "p_fake", "prob", "score")
# Identical files may score a little apart in different batches.
_SAME = 0.01


@dataclass(frozen=True)
class ImportedScores:
    model: str
    scored: int
    unmatched: int
    """Rows whose path is no usable image of this workspace."""
    blank: int

    @property
    def sentence(self) -> str:
        imported = f"Imported {counted(self.scored, 'score')} as {self.model}."
        unmatched = counted(self.unmatched, "row that matches", "rows that match")
        skipped = f" Skipped: {unmatched} no image and {self.blank:,} without a score."
        return imported + skipped * bool(self.unmatched or self.blank)


def import_predictions(
    workspace: Workspace, table: Path, name: str, threshold: float = 0.5
) -> ImportedScores:
    """Record a table of paths and probabilities of fake as a model, whole or not at all."""
    from core.datasets.cells import value  # these import pandas, which most commands do not need
    from core.datasets.tables import PATH_HEADERS, read_table

    check_new_model(name, threshold)
    records = read_table(table, {"path": PATH_HEADERS, "probability": _PROBABILITY}).records()
    rows = [record for record in records if value(record.cells["probability"])]
    with workspace.lock():
        scores, unmatched = _match(workspace, table, rows)
        if not scores:
            raise FauxlensError(
                f"No row of {table} gives a score for an image here. Ingest its images first."
            )
        with writing(workspace) as connection:
            if connection.scalar(select(ModelRow.id).where(ModelRow.name == name)):
                raise UsageError(f"There is already a model named {name}; choose another name.")
            row = insert(ModelRow).values(name=name, recipe=EXTERNAL, threshold=threshold, card={})
            model = connection.scalar(row.returning(ModelRow.id))
            for batch in batched(scores.items(), 20_000):
                values = [
                    {"model_id": model, "picture_id": c, "probability": p, "unsure": False} for c, p in batch
                ]
                connection.execute(insert(Prediction), values)
    return ImportedScores(name, len(scores), unmatched, len(records) - len(rows))


def _match(workspace: Workspace, table: Path, rows: list["Record"]) -> tuple[dict[int, float], int]:
    """Each picture's score, and the number of rows that match no image.

    Two encodings of a picture may score differently. Its first file's score counts, whatever the rows' order.
    """
    query = files(IMAGE_PATH, Image.content_id, Image.picture_id).where(Image.status == OK)
    with reading(workspace) as connection:
        images = {row.path: row for row in connection.execute(query.order_by(Image.id))}
        index = PathIndex(images, [table.resolve().parent.as_posix(), *connection.scalars(select(Root.path))])
    by_content: dict[int, float] = {}
    unmatched = 0
    found = index.find_all(str(table), ((line, cells["path"]) for line, cells in rows))
    for (line, cells), path in zip(rows, found, strict=True):
        try:
            probability = _probability(cells["probability"])
            if path is None:
                unmatched += 1
            elif (
                abs((first := by_content.setdefault(images[path].content_id, probability)) - probability)
                > _SAME
            ):
                raise FauxlensError(f"an earlier row gives the same image {first}; keep one")
        except FauxlensError as error:
            raise FauxlensError(f"{table}, line {line}: {error}.") from None
    scores: dict[int, float] = {}
    for image in images.values():
        if image.content_id in by_content:
            scores.setdefault(image.picture_id, by_content[image.content_id])
    return scores, unmatched


def _probability(cell: str) -> float:
    text = unicodedata.normalize("NFKC", cell).replace(",", ".")
    fault = f"{cell!r} is not a probability of fake from 0 to 1"
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise FauxlensError(f"{fault}; correct the cell or empty it") from None
    if not 0 <= number <= 1:
        raise FauxlensError(f"{fault}; pass logits through a sigmoid, and remove any row of totals")
    return number
