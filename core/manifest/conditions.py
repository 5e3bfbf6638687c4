"""SQL conditions on an image and on a model's score of it, which filters, queues and audits share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sqlalchemy import (
    Boolean,
    ColumnElement,
    and_,
    bindparam,
    exists,
    func,
    null,
    select,
    text,
    type_coerce,
)
from sqlalchemy.orm import aliased

from core.errors import UsageError
from core.manifest import measured
from core.manifest.attributes import NONE as NONE
from core.manifest.decisions import STANDING
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OK, Content, Image
from core.manifest.tables.models import ModelRow, Prediction

T = TypeVar("T")
Condition = ColumnElement[bool]

# Through `coalesce` the join stays an outer one, so SQLite starts at the images. Starting at the index on
# scores, it would visit them in random order, five times slower.
PROBABILITY = func.coalesce(Prediction.probability, null())
IN_TESTS = Image.split.op("GLOB", is_comparison=True)("test*")
FAIR_SCORE = func.coalesce(Prediction.out_of_fold, Prediction.probability)
"""An image's probability from a fit that did not see it, wherever the recipe gives one."""
COUNTED = type_coerce(text(measured.COUNTED), Boolean)
"""The one file that stands for a validation or test picture."""
HINT = func.json_extract(Content.provenance, "$.hint")
"""What a file's embedded provenance says that it is."""

_other, _later, _undo = aliased(Image), aliased(Decision), aliased(Decision)
_copies = exists().where(_other.picture_id == Image.picture_id)
FIRST_FILE = ~_copies.where(_other.id < Image.id, _other.status == OK)
"""No earlier usable file holds the image's picture."""
ARRIVAL = Image.declared_label.is_(None) & ~_copies.where(_other.declared_label.is_not(None))
"""The image's picture came without a label, as new images do."""
IN_FORCE = STANDING & ~exists().where(
    _later.picture_id == Decision.picture_id,
    func.instr(" " + _later.overrules + " ", " " + Decision.action + " ") > 0,
    ~exists().where(_undo.undoes == _later.id),
)
"""The decision has been neither undone nor overruled."""

# What the model's call and the label must be; None stands for anything.
OUTCOMES: dict[str, tuple[bool | None, str | None]] = {
    "false_positive": (True, "real"),
    "false_negative": (False, "fake"),
    "true_positive": (True, "fake"),
    "true_negative": (False, "real"),
    "flagged": (True, None),
    "passed": (False, None),
    "wrong": (None, None),
    "right": (None, None),
    "unsure": (None, None),
}


def model_value(column: Any, model: str | None) -> Any:
    """A column of one model's row, as a constant that SQLite looks up once."""
    return select(column).where(ModelRow.name == model).correlate(None).scalar_subquery()


def predicted_by(model: str | None) -> Condition:
    """The condition that joins an image to that model's prediction."""
    same = Prediction.picture_id == Image.picture_id
    return and_(Prediction.model_id == model_value(ModelRow.id, model), same)


def measurable_by(model: str | None) -> Condition:
    """The condition that an image is in that model's evaluation set, whether or not it has a score yet."""
    return _about(model, measured.measurable)


def seen_by(model: str | None) -> Condition:
    """The condition that the model has used a validation or test image, or one grouped with it."""
    return _about(model, measured.seen)


def _about(model: str | None, rule: Callable[..., str]) -> Condition:
    sql = text(rule("(SELECT id FROM models WHERE name = :model)", constant=True))
    return type_coerce(sql.bindparams(bindparam("model", model, unique=True)), Boolean)


def outcome_is(model: str | None, outcome: str, probability: Any = PROBABILITY) -> Condition:
    """The condition that a model's call on an image has this outcome."""
    call, label = one_of(OUTCOMES, outcome)
    flagged: Condition = probability >= model_value(ModelRow.threshold, model)
    if outcome == "unsure":
        return Prediction.unsure.is_(True)
    if call is None:
        return flagged == (Image.label == ("fake" if outcome == "right" else "real"))
    called = flagged if call else ~flagged
    return called & (Image.label == label) if label else called


def one_of(choices: Mapping[str, T], outcome: str) -> T:
    if outcome not in choices:
        raise UsageError(f"{outcome!r} is no outcome; choose from {', '.join(choices)}.")
    return choices[outcome]
