"""Made-up predictions, and short ways to decide, for the tests of review."""

from pathlib import Path

from sqlalchemy import insert

from core.manifest.database import reading, writing
from core.manifest.decisions import decide
from core.manifest.filters import ImageFilter, list_images
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.review.queues import Queue

MODEL = "made-up"


def images(workspace, **conditions):
    return list_images(workspace, ImageFilter(**conditions), 10_000)


def predict(workspace, probability, out_of_fold=lambda image: None, name=MODEL):
    """Add a model with a threshold of 0.5, trained on the train split, that scores `probability(image)`."""
    pictures = {image.picture_id: image for image in images(workspace)}
    with writing(workspace) as connection:
        model = insert(ModelRow).values(name=name, recipe="predictions", threshold=0.5, card={})
        key = connection.scalar(model.values(is_champion=name == MODEL).returning(ModelRow.id))
        for picture, image in pictures.items():
            row = {"model_id": key, "picture_id": picture}
            scores = {"probability": probability(image), "out_of_fold": out_of_fold(image), "unsure": False}
            connection.execute(insert(Prediction), row | scores)
            if image.split == "train":
                connection.execute(insert(ModelImage), row | {"role": "train", "label": image.label})


def scattered(image):
    """Distinct probabilities that ignore the label, so that about half of the calls are wrong."""
    return (image.picture_id * 389 % 1009 + 0.5) / 1010


def say(workspace, image, decision, reviewer="first", queue="filter", **details):
    return decide(workspace, {image.image_id: image.picture_id}, decision, reviewer, queue, **details)


def queue_head(workspace, kind, reviewer="first", **conditions):
    with reading(workspace) as connection:
        return Queue(kind, ImageFilter(**conditions), reviewer).head(connection)


def tag(path, copy=None):
    """Add a comment to a JPEG, or to a copy of it: other bytes, and the same picture."""
    data = Path(path).read_bytes()
    Path(copy or path).write_bytes(data[:2] + b"\xff\xfe\x00\x08tagged" + data[2:])
