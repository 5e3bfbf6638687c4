"""`models add`: registering a detector from elsewhere under a name that the user chooses."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from sqlalchemy import Connection, delete, select, update

from core.detectors.added import ADDED
from core.detectors.added.detector import AddedDetector, Function, trial_images
from core.detectors.added.function import differ, same_function, try_function
from core.detectors.exported import ExportedDetector
from core.detectors.protocol import Context, Tensors
from core.errors import UsageError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.manifest.database import reading, writing
from core.manifest.tables.models import ModelRow
from core.manifest.tables.runs import Gate
from core.models import bundles, registry
from core.models.bundles import FittedImage
from core.models.deletion import delete_scores
from core.models.model import Card, assemble
from core.models.prediction import scored_again
from core.models.records import link_images
from core.models.stored_scores import mark_unsure
from core.models.upgrade import upgraded
from core.workspace import Workspace

THRESHOLD = 0.5
_SAME = 1e-3  # in log-odds; batches of another size move a score by less
_NOTES = "Added from {}. Its training images are unknown, so evaluation cannot leave them out."
Outcome = Literal["added", "unchanged", "new threshold", "replaced"]


@dataclass(frozen=True)
class AddedModel:
    model: str
    outcome: Outcome
    """`replaced` means that the name held another detector, whose scores were deleted."""
    threshold: float
    is_champion: bool
    this_process_only: bool
    """The function has no file, so no other process can run it."""
    repeatable: bool
    """False if the function gave different scores for the same images."""


def add_function(
    workspace: Workspace, name: str, function: Function | str, *, threshold: float | None = None
) -> AddedModel:
    """Add a function, or the one that `FILE_OR_MODULE:FUNCTION` names, and consent to running it.

    Adding the same function again keeps its scores. A changed one replaces the model and its scores.
    """
    with workspace.lock():
        old = _replaceable(workspace, name, threshold)
        tried = try_function(function)
        detector = tried.detector
        same = old is not None and same_function(old.detector, detector.config)
        if old and (same := same and not differ(*scored_again(workspace, name, detector), _SAME)):
            detector = AddedDetector(detector.function, old.detector)  # its versions share the old key
        tried.allow(detector.config["key"])
        return _store(workspace, name, _card(detector, threshold, old), {}, (), old, same)


def add_onnx(
    workspace: Workspace, name: str, file: Path, options: Mapping[str, Any], *, threshold: float | None = None
) -> AddedModel:
    """Add a copy of an ONNX file. `options` holds fields of `OnnxOptions`."""
    from core.detectors.added.onnx_file import read_onnx

    return _add_weights(workspace, name, lambda: read_onnx(file, options), threshold)


def add_hugging_face(
    workspace: Workspace,
    name: str,
    repository: str,
    *,
    revision: str | None = None,
    fake_classes: Sequence[str] = (),
    threshold: float | None = None,
) -> AddedModel:
    """Add a copy of an image classifier from the Hub, which never changes and needs no network later."""
    from core.detectors.added.hugging_face import read_hugging_face

    return _add_weights(
        workspace, name, lambda: read_hugging_face(repository, revision, fake_classes), threshold
    )


def add_folder(workspace: Workspace, name: str, folder: Path) -> AddedModel:
    """Add a copy of a Fauxlens model's folder. That is no consent to run a Python function that it names."""
    with workspace.lock():
        old = _replaceable(workspace, name, None)
        card, tensors = bundles.read_parts(folder)
        return _store(workspace, name, card, tensors, list(bundles.read_images(folder)), old, card == old)


def _add_weights(
    workspace: Workspace,
    name: str,
    read: Callable[[], AddedDetector | ExportedDetector],
    threshold: float | None,
) -> AddedModel:
    with workspace.lock():
        old, detector = _replaceable(workspace, name, threshold), read()
        trial = [
            Sample.of(DecodedImage(image, "PNG", *image.size, lossless=True)) for image in trial_images()
        ]
        detector.score(trial, Context())
        same = old is not None and old.detector | {"origin": ""} == detector.config | {"origin": ""}
        return _store(workspace, name, _card(detector, threshold, old), detector.tensors, (), old, same)


def _replaceable(workspace: Workspace, name: str, threshold: float | None) -> Card | None:
    """The card of the added model that has this name now. No other kind of model is ever replaced."""
    registry.check_new_model(name, threshold)
    with reading(workspace) as connection:
        row = connection.execute(select(ModelRow).where(ModelRow.name.collate("NOCASE") == name)).first()
    if row and (row.name, row.fingerprint) != (name, ADDED):
        raise UsageError(f"There is already a model named {row.name}; choose another name.")
    if not row and (workspace.models_dir / name).exists():
        raise UsageError(f"{workspace.models_dir / name} already exists; choose another name.")
    return Card.model_validate(upgraded(row.card)) if row else None


def _card(detector: AddedDetector | ExportedDetector, threshold: float | None, old: Card | None) -> Card:
    exported = detector.record if isinstance(detector, ExportedDetector) else None
    if threshold is None:
        threshold = exported.threshold if exported else old.threshold if old else THRESHOLD
    kind, notes = detector.config["kind"], _NOTES.format(detector.config["origin"])
    return assemble(detector, recipe=kind, method=ADDED, threshold=threshold, notes=notes).card


def _store(
    workspace: Workspace,
    name: str,
    card: Card,
    tensors: Tensors,
    images: Iterable[FittedImage],
    old: Card | None,
    same: bool,
) -> AddedModel:
    outcome: Outcome = "added" if old is None else "replaced"
    if old and same:
        outcome = "unchanged" if old.threshold == card.threshold else "new threshold"
        card = old if outcome == "unchanged" else card
    path = workspace.models_dir / name
    workspace.models_dir.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=workspace.models_dir, prefix=".") as scratch:
        draft = Path(scratch, "draft", name)
        bundles.write(draft, card, tensors, images)  # also when unchanged, which repairs a damaged folder
        with writing(workspace) as connection:
            if old is None:
                registry.record(connection, draft, fingerprint=ADDED)
            else:
                _update_row(connection, draft, card, same)
            if path.exists():
                shutil.move(path, scratch)
            draft.rename(path)
    config, is_champion = card.detector, registry.champion(workspace) == name
    only_here, repeatable = not config.get("in_file", True), config.get("trial", ()) is not None
    return AddedModel(name, outcome, card.threshold, is_champion, only_here, repeatable)


def _update_row(connection: Connection, folder: Path, card: Card, same: bool) -> None:
    columns = {"recipe": card.recipe, "threshold": card.threshold, "card": card.model_dump(mode="json")}
    changed = update(ModelRow).where(ModelRow.name == folder.name).values(columns)
    row_id = connection.execute(changed.returning(ModelRow.id)).scalar_one()
    if same:
        mark_unsure(connection, row_id, card.threshold)
    else:
        delete_scores(connection, row_id, folder.name)
        connection.execute(delete(Gate).where(Gate.model_id == row_id))
        link_images(connection, row_id, folder)
