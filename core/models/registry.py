"""A workspace's models: their names, their bundles, and which one is champion."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow
from sqlalchemy import Connection, exists, insert, literal, select, update

from core.detectors.added import ADDED
from core.detectors.calibration import Calibration
from core.errors import FauxlensError, UsageError
from core.features import weights
from core.imaging.loader import DecodedImage
from core.manifest.database import reading, writing
from core.manifest.filters import ImageFilter
from core.manifest.inputs import digest
from core.manifest.tables.images import OWN_CONTENT, Content, Image
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.models import bundles, loading, thresholds
from core.models.bundles import FittedImage
from core.models.deletion import delete_scores
from core.models.evaluation_set import load_scored
from core.models.loading import STARTER as STARTER
from core.models.loading import card as card
from core.models.loading import folder as folder
from core.models.loading import load as load
from core.models.model import Card, Model
from core.models.records import link_images, with_pixel_hashes
from core.models.stored_scores import fit_calibration, mark_unsure, recalibrate
from core.workspace import Workspace

CHAMPION = "champion"
RESERVED = (CHAMPION, STARTER)


def champion(workspace: Workspace) -> str | None:
    """The champion's name, if there is one."""
    with reading(workspace) as connection:
        return connection.scalar(select(ModelRow.name).where(ModelRow.is_champion))


def resolve(workspace: Workspace, name: str | None) -> str:
    """The name of one of the workspace's models, or of the starter, which has no row until `admit` runs."""
    name = champion(workspace) if name in (None, CHAMPION) else name
    with reading(workspace) as connection:
        names = connection.scalars(select(ModelRow.name).order_by(ModelRow.id)).all()
    if name is None and (others := [other for other in names if other != STARTER]):
        raise FauxlensError(
            f"There is no champion yet. Name a model ({', '.join(others)}), "
            "or make one champion with `fauxlens models promote MODEL`."
        )
    if name is None:
        raise FauxlensError(f"There is no model in {workspace.root} yet. Run `fauxlens train`.")
    if name not in (*names, STARTER):
        valid = ", ".join(dict.fromkeys([*names, STARTER]))
        raise UsageError(f"There is no model named {name!r}. Choose from: {valid}.")
    return name


def check_new_model(name: str, threshold: float | None) -> None:
    """Refuse a name or a threshold that a user gave for a model from elsewhere."""
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,62}[\w-])?", name, re.ASCII) or name.lower() in RESERVED:
        raise UsageError(f"{name!r} cannot name a model; use up to 64 letters, digits, dots and dashes.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold is {threshold}; it must be from 0 to 1.")


def admit(workspace: Workspace, name: str | None) -> str:
    """`resolve`, for a step that scores or promotes: it makes sure that the model has its row."""
    if (name := resolve(workspace, name)) == STARTER:
        _admit_starter(workspace)
    return name


def _admit_starter(workspace: Workspace) -> None:
    """Record the installed starter. Another release's scores go, so that the two are never mixed."""
    saved = bundles.read_card(loading.STARTER_FOLDER)
    columns: dict[str, Any] = {"card": saved.model_dump(mode="json"), "threshold": saved.threshold}
    release = itemgetter("created_at", "calibration", "threshold")  # the rest may only have a newer format
    made = release(columns["card"])
    query = select(ModelRow.id, ModelRow.card).where(ModelRow.name == STARTER)
    with reading(workspace) as connection:
        if (row := connection.execute(query).first()) and release(row.card) == made:
            return
    with writing(workspace) as connection:
        if (row := connection.execute(query).first()) is None:
            record(connection, loading.STARTER_FOLDER)
        elif release(row.card) != made:
            connection.execute(update(ModelRow).where(ModelRow.id == row.id).values(columns))
            delete_scores(connection, row.id, STARTER)
            link_images(connection, row.id, loading.STARTER_FOLDER)


def registered_folder(workspace: Workspace, name: str | None) -> Path:
    """The bundle of one of the workspace's models. None is the champion, or else the starter."""
    if (name := champion(workspace) if name is None else name) is None:
        return loading.STARTER_FOLDER
    name = resolve(workspace, name)
    with reading(workspace) as connection:
        if not connection.scalar(select(ModelRow.card).where(ModelRow.name == name)):
            raise FauxlensError(f"{name} is a table of imported scores, not a detector. Name another model.")
    return loading.STARTER_FOLDER if name == STARTER else workspace.models_dir / name


def verify(workspace: Workspace | None, name: str | None) -> Card:
    """Check a bundle's checksums, label order, architecture and preprocessing, and that it scores."""
    weights.forget_checksums()
    model = load(workspace, name)
    image = Pillow.radial_gradient("L").convert("RGB")
    if np.isnan(model.score_picture(DecodedImage(image, "PNG", *image.size, lossless=True)).probability):
        raise FauxlensError(f"The model {model.name} is refused: it gives no score. Train it again.")
    return model.card


def register(
    workspace: Workspace, model: Model, images: Iterable[FittedImage] = (), fingerprint: str | None = None
) -> str:
    """Save a model under a new name. A workspace's first model becomes its champion."""
    with workspace.lock():
        path = _new_folder(workspace, model.card.recipe)
        bundles.write(path, model.card, model.detector.state()[1], with_pixel_hashes(workspace, images))
        with _adding(workspace, path, fingerprint=fingerprint) as (connection, model_id):
            if not connection.scalar(select(exists().where(ModelRow.is_champion))):
                connection.execute(update(ModelRow).where(ModelRow.id == model_id).values(is_champion=True))
    return path.name


def reusable(workspace: Workspace, fingerprint: str) -> str | None:
    """The model that was made from these same inputs, if there is one. A damaged one is refused."""
    with reading(workspace) as connection:
        name = connection.scalar(select(ModelRow.name).where(ModelRow.fingerprint == fingerprint))
    if name is not None:
        try:
            bundles.read_parts(workspace.models_dir / name)
        except FauxlensError as error:
            raise FauxlensError(
                f"These inputs have already made {name}. {error} A new model needs another `--seed`."
            ) from None
    return name


def is_added(workspace: Workspace, name: str) -> bool:
    """Whether `models add` made the model, or the detector that it is a version of."""
    added = (ModelRow.fingerprint == ADDED) | (ModelRow.card["method"].as_string() == ADDED)
    with reading(workspace) as connection:
        return bool(connection.scalar(select(added).where(ModelRow.name == name)))


def with_threshold(workspace: Workspace, name: str | None, policy: str, *, calibrated: bool = False) -> str:
    """A version of a model with the threshold that `policy` gives on its present validation images.

    With `calibrated`, a detector from elsewhere is calibrated on them first.
    """
    with workspace.lock():
        name = admit(workspace, name)
        old, val = card(workspace, name), load_scored(workspace, name, split="val")
        calibration, probability = old.calibration, val.probability
        if calibrated and calibration == Calibration():
            calibration = fit_calibration(name, val)
            probability = calibration.probability(val.logit)
        threshold = thresholds.choose(policy, probability, val.fake, val.groups)
        changes = {"threshold": threshold, "policy": policy, "calibration": calibration}
        return with_card(workspace, name, old.model_copy(update=changes | {"policy_threshold": None}))


def with_card(workspace: Workspace, name: str, wanted: Card) -> str:
    """A version of a model with the threshold and calibration of `wanted`, or the model if it has them.

    Its present validation images join its record, so that they never count as its test images. Its stored
    scores are used, so it does not run.
    """
    with workspace.lock():
        source = folder(workspace, name)
        if wanted == bundles.read_card(source):
            return name
        old, tensors = bundles.read_parts(source)
        chosen = wanted.policy, wanted.threshold, wanted.calibration, wanted.policy_threshold
        if made := reusable(workspace, fingerprint := digest(name, old.created_at, *chosen)):
            return made
        with reading(workspace) as connection:
            parent = connection.execute(select(ModelRow.id).where(ModelRow.name == name)).scalar_one()
            added = _unrecorded_validation(connection, name)
        counts = old.images | {"val": old.images.get("val", 0) + len(added)}
        new = wanted.model_copy(update={"images": counts, "created_at": datetime.now(UTC)})
        path = _new_folder(workspace, re.sub(r"-\d+$", "", name) if is_added(workspace, name) else old.recipe)
        images = with_pixel_hashes(workspace, chain(bundles.read_images(source), added))
        bundles.write(path, new, tensors, images)
        with _adding(workspace, path, parent_id=parent, fingerprint=fingerprint) as (connection, model_id):
            columns = {column.name: column for column in Prediction.__table__.c}
            copied: dict[str, Any] = columns | {"model_id": literal(model_id)}
            rows: Any = select(*copied.values()).where(Prediction.model_id == parent)
            connection.execute(insert(Prediction).from_select(list(copied), rows))
            if new.calibration != old.calibration:
                recalibrate(connection, model_id, new.calibration)
            mark_unsure(connection, model_id, new.threshold)
    return path.name


def _unrecorded_validation(connection: Connection, name: str) -> list[FittedImage]:
    recorded = select(ModelImage.picture_id).join(ModelRow).where(ModelRow.name == name)
    query = ImageFilter(model=name, split="val", measured=1).select(Content.sha256, Image.label)
    rows = connection.execute(query.join(Content, OWN_CONTENT).where(Image.picture_id.not_in(recorded)))
    return [FittedImage(sha256, "val", label) for sha256, label in rows]


def _new_folder(workspace: Workspace, recipe: str) -> Path:
    """Numbered after the highest there is, so that a pruned model's name is not given to another."""
    with reading(workspace) as connection:
        names = [
            *connection.scalars(select(ModelRow.name)),
            *(p.name for p in workspace.models_dir.glob("*")),
        ]
    numbers = (re.fullmatch(rf"{re.escape(recipe)}-(\d+)", name) for name in names)
    return workspace.models_dir / f"{recipe}-{max((int(n[1]) for n in numbers if n), default=0) + 1}"


@contextmanager
def _adding(workspace: Workspace, path: Path, **columns: object) -> Iterator[tuple[Connection, int]]:
    """Record a new bundle in one transaction with the block; if that fails, the bundle goes too."""
    try:
        with writing(workspace) as connection:
            yield connection, record(connection, path, **columns)
    except BaseException:
        shutil.rmtree(path)
        raise


def record(connection: Connection, path: Path, **columns: object) -> int:
    """Give the bundle at `path` its row, and return the row's id."""
    saved = bundles.read_card(path)
    row = {"name": path.name, "recipe": saved.recipe, "threshold": saved.threshold, **columns}
    added = insert(ModelRow).values(card=saved.model_dump(mode="json"), **row).returning(ModelRow.id)
    model_id = connection.execute(added).scalar_one()
    link_images(connection, model_id, path)
    return model_id
