"""What must be true of any manifest, whatever happens to the folders. Each function yields the faults."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, case, distinct, func, select, text

from core.curation.splits.groups import group_values
from core.manifest.labels import REVIEWED, histories, outcome
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import Content, Image, Picture, protection
from core.parallel import batched


def groups_across_splits(connection: Connection) -> Iterator[str]:
    keys: dict[str, list[Any]] = {
        "picture": [Image.picture_id],
        "cluster": [Image.cluster_id],
        "group": [Image.group_id],
        "pair": [Image.pair, Image.pair_scope],
    }
    values = [(kind, select(key[0]).where(key[0].is_not(None)).group_by(*key)) for kind, key in keys.items()]
    values += [
        (name, query.group_by(*query.selected_columns)) for name, query in group_values(connection).items()
    ]
    for kind, query in values:
        splits = query.add_columns(func.group_concat(distinct(Image.split)))
        for name, found in connection.execute(splits.having(func.count(distinct(Image.split)) > 1)):
            yield f"{kind} {name} is in {found.replace(',', ' and ')}"


def moves_towards_training(connection: Connection) -> Iterator[str]:
    """A picture remembers the most protected split that it has been in."""
    moved = select(Image.id, Image.split, Picture.split).join(Picture).where(Image.split != Picture.split)
    for image, now, before in connection.execute(moved):
        if now and before and protection(now)[0] < protection(before)[0]:
            yield f"image {image} is in {now}, but its picture has been in {before}"


def misplaced_decisions(connection: Connection) -> Iterator[str]:
    """Every decision is on the picture that was on screen, and each of its files shows the result."""
    shown = select(Decision.id).join(Content, Content.id == Decision.content_id)
    for decision in connection.scalars(shown.where(Content.picture_id != Decision.picture_id)):
        yield f"decision {decision} is recorded on another picture than the one that was shown"
    decided = select(Decision.picture_id).union(
        select(Image.picture_id).where(Image.label_state.in_(REVIEWED), Image.picture_id.is_not(None))
    )
    state = case(
        (Image.label_state == "decided", Image.label), (Image.label_state.in_(REVIEWED), Image.label_state)
    )
    for ids in batched(connection.scalars(decided).all(), 10_000):
        expected = {picture: outcome(rows) for picture, rows in histories(connection, ids).items()}
        for image, picture, found in connection.execute(
            select(Image.id, Picture.id, state).join(Picture).where(Picture.id.in_(ids))
        ):
            if found != expected[picture]:
                yield f"image {image} shows the decision {found}, but its picture's is {expected[picture]}"


def measured_on_training(connection: Connection) -> Iterator[str]:
    """No model is measured on a picture that it was trained on, nor on one in the same group."""
    trained = text("""
        SELECT DISTINCT m.name, own.id
        FROM model_images record JOIN models m ON m.id = record.model_id
        JOIN images seen ON seen.picture_id = record.picture_id
        JOIN images own ON own.group_id = seen.group_id AND own.split != 'train'
        WHERE record.role = 'train'
          AND EXISTS (SELECT 1 FROM v_predictions WHERE model = m.name AND image_id = own.id AND measured)""")
    for model, image in connection.execute(trained):
        yield f"{model} is measured on image {image}, which is grouped with one that it was trained on"
