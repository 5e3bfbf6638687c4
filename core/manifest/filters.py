"""A set of images described by conditions: what every count links to, and what a URL can share."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Row,
    Select,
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
from core.manifest.database import reading
from core.manifest.decisions import STANDING
from core.manifest.labels import REVIEWED
from core.manifest.tables.audits import ExperimentScore, Lightness
from core.manifest.tables.curation import Selected, Selection
from core.manifest.tables.decisions import Decision, SubsetImage
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.manifest.tables.models import ModelRow, Prediction
from core.workspace import Workspace

T = TypeVar("T")
Query = Select[*tuple[Any, ...]]
Condition = ColumnElement[bool]
ImageRow = Row[*tuple[Any, ...]]

NONE = "(none)"
"""As a filter's value: the images where that column is empty."""
ALL_TESTS = "tests"
"""As a filter's split: `test` and everything held out."""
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
_IMAGE: dict[str, Any] = {
    "label": Image.label,
    "label_state": Image.label_state,
    "split": Image.split,
    "left_out": Image.left_out,
    "generator": Image.generator,
    "source": Image.source,
    "category": Image.category,
    "cluster": Image.cluster_id,
    "fold": Image.fold,
    "added": Image.added_at,
}
_CONTENT: dict[str, Any] = {
    "format": Content.format,
    "lossless": Content.lossless,
    "has_exif": Content.has_exif,
    "subsampling": Content.subsampling,
    "jpeg_tables": Content.jpeg_tables,
    "provenance": HINT,
    "quality": Content.jpeg_quality,
    "width": Content.width,
    "height": Content.height,
    "side": func.min(Content.width, Content.height),
    "shape": Content.width * 1.0 / Content.height,
    "bytes_per_pixel": Content.bytes * 1.0 / (Content.width * Content.height),
}
# Through `coalesce` the join stays an outer one, so SQLite starts at the images. Starting at the index on
# scores, it would visit them in random order, five times slower.
_PROBABILITY = func.coalesce(Prediction.probability, null())
_SCORE: dict[str, Any] = {"probability": _PROBABILITY, "logit": func.coalesce(Prediction.logit, null())}
_GROUPS: dict[tuple[str, object], Any] = {
    ("split", ALL_TESTS): IN_TESTS,
    ("label_state", "reviewed"): Image.label_state.in_(REVIEWED),
    ("provenance", "any"): Content.provenance.is_not(None),
}


@dataclass(frozen=True)
class ImageFilter:
    """Every condition that is set must hold. A `min_` bound is included and a `max_` bound is not."""

    status: str = OK
    """`ok`, `unusable` (any other status), `any`, or one exact status."""
    label: str | None = None
    label_state: str | None = None
    """One state, or `reviewed` for any that a decision gives."""
    split: str | None = None
    left_out: str | None = None
    generator: str | None = None
    source: str | None = None
    category: str | None = None
    cluster: int | None = None
    fold: str | None = None
    min_added: str | None = None
    max_added: str | None = None
    search: str | None = None
    """Part of the path."""
    subset: str | None = None
    selection: str | None = None
    cause: str | None = None
    decided_by: str | None = None
    first_file: int | None = None
    """1 for only the first usable file of each picture, so that a picture counts once."""
    arrival: int | None = None
    """1 for only the pictures that came without a label."""

    format: str | None = None
    lossless: int | None = None
    has_exif: int | None = None
    subsampling: str | None = None
    jpeg_tables: str | None = None
    provenance: str | None = None
    """`fake`, `real` or `any`."""
    min_quality: int | None = None
    max_quality: int | None = None
    min_width: int | None = None
    max_width: int | None = None
    min_height: int | None = None
    max_height: int | None = None
    min_side: int | None = None
    max_side: int | None = None
    min_shape: float | None = None
    max_shape: float | None = None
    min_bytes_per_pixel: float | None = None
    max_bytes_per_pixel: float | None = None
    band: int | None = None
    face: int | None = None

    model: str | None = None
    outcome: str | None = None
    """A key of `OUTCOMES`. It, the score bounds and `measured` need `model`."""
    out_of_fold: int | None = None
    """1 to judge the outcome of training images, and to show them, by `FAIR_SCORE`."""
    min_probability: float | None = None
    max_probability: float | None = None
    min_logit: float | None = None
    max_logit: float | None = None
    measured: int | None = None
    """1 for what the model's evaluation counts, one file a picture; 0 for what it leaves out as seen."""
    versus: str | None = None
    """A second model, which must have scored the image too."""
    versus_outcome: str | None = None
    trial: str | None = None
    trial_outcome: str | None = None
    """`flagged`, `passed` or `flipped`."""

    def to_params(self) -> dict[str, str]:
        fields = dataclasses.fields(self)
        return {f.name: str(value) for f in fields if (value := getattr(self, f.name)) != f.default}

    @classmethod
    def from_params(cls, params: Mapping[str, str]) -> "ImageFilter":
        values = {}
        for name, hint in get_type_hints(cls).items():
            if given := params.get(name):
                try:
                    values[name] = getattr(hint, "__args__", (hint,))[0](given)
                    if isinstance(values[name], int):
                        values[name].to_bytes(8, signed=True)  # as much as SQLite holds
                except (ValueError, OverflowError):
                    raise UsageError(f"The filter {name} must be a number, not {given!r}.") from None
        return cls(**values)

    @property
    def score(self) -> Any:
        return FAIR_SCORE if self.out_of_fold else _PROBABILITY

    @property
    def by_score(self) -> bool:
        """Whether a model's scores decide which images match."""
        return bool(self.outcome or self.versus_outcome or self.trial_outcome or self._compared(_SCORE))

    def select(self, *columns: Any, scored: bool = False) -> Query:
        """Select columns of the matching images; with `scored`, of the model's predictions too.

        Only the tables that the conditions need are joined, which is what keeps counting quick.
        """
        query = select(*columns).select_from(Image)
        if self.search:
            query = query.join(Root).where(IMAGE_PATH.contains(self.search, autoescape=True))
        if traits := self._compared(_CONTENT):
            query = query.join(Content).where(*traits)
        scores = self._compared(_SCORE)
        if self.outcome:
            scores.append(outcome_is(self.model, self.outcome, self.score))
        if self.measured:
            scores.append(_PROBABILITY.is_not(None))
        if scores and self.model is None:
            raise UsageError("Filtering by score needs a model; choose one.")
        if scores or scored:
            query = query.outerjoin(Prediction, predicted_by(self.model)).where(*scores)
        if self.status != "any":
            query = query.where(
                Image.status != OK if self.status == "unusable" else Image.status == self.status
            )
        return query.where(*self._compared(_IMAGE), *self._memberships())

    def _compared(self, columns: Mapping[str, Any]) -> list[Condition]:
        found = []
        for name, column in columns.items():
            if (value := getattr(self, name, None)) is not None:
                found.append(
                    _GROUPS.get((name, value), column.is_(None) if value == NONE else column == value)
                )
            if (low := getattr(self, f"min_{name}", None)) is not None:
                found.append(column >= low)
            if (high := getattr(self, f"max_{name}", None)) is not None:
                found.append(column < high)
        return found

    def _memberships(self) -> Iterator[Condition]:
        if self.arrival:
            yield ARRIVAL
        if self.first_file:
            yield FIRST_FILE
        if self.subset:
            yield Image.id.in_(select(SubsetImage.image_id).filter_by(subset=self.subset))
        if self.selection:
            chosen = select(Selected.picture_id).join(Selection).filter_by(name=self.selection)
            yield Image.picture_id.in_(chosen)
        for column, wanted in (
            (Decision.cause, self.cause),
            (Decision.reviewer.collate("NOCASE"), self.decided_by),
        ):
            if wanted:
                yield Image.picture_id.in_(select(Decision.picture_id).where(column == wanted, IN_FORCE))
        for trait, number in ((Lightness.band, self.band), (Lightness.face_found, self.face)):
            if number is not None:
                yield Image.picture_id.in_(select(Lightness.picture_id).where(trait == number))
        if self.measured:
            yield from (measurable_by(model) for model in (self.model, self.versus) if model)
        elif self.measured is not None:
            yield and_(Image.label.is_not(None), COUNTED, seen_by(self.model))
        if self.versus:
            other = select(Prediction.picture_id).where(predicted_by(self.versus)).correlate(Image)
            if self.versus_outcome:
                other = other.where(outcome_is(self.versus, self.versus_outcome))
            yield other.exists()
        if self.trial:
            tried = select(ExperimentScore.image_id).filter_by(experiment=self.trial)
            calls: dict[str, Any] = {
                "flagged": ExperimentScore.flagged,
                "passed": ~ExperimentScore.flagged,
                "flipped": ExperimentScore.flipped,
            }
            yield Image.id.in_(
                tried.where(_one_of(calls, self.trial_outcome)) if self.trial_outcome else tried
            )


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


def outcome_is(model: str | None, outcome: str, probability: Any = _PROBABILITY) -> Condition:
    """The condition that a model's call on an image has this outcome."""
    call, label = _one_of(OUTCOMES, outcome)
    flagged: Condition = probability >= model_value(ModelRow.threshold, model)
    if outcome == "unsure":
        return Prediction.unsure.is_(True)
    if call is None:
        return flagged == (Image.label == ("fake" if outcome == "right" else "real"))
    called = flagged if call else ~flagged
    return called & (Image.label == label) if label else called


def _one_of(choices: Mapping[str, T], outcome: str) -> T:
    if outcome not in choices:
        raise UsageError(f"{outcome!r} is no outcome; choose from {', '.join(choices)}.")
    return choices[outcome]


def images_query(model: str | None = None, score: Any = _PROBABILITY) -> Query:
    """Every image with what a page shows of it, and that model's probability where it has one."""
    query = (
        select(Image.id.label("image_id"), Image.picture_id, Content.sha256, IMAGE_PATH, Image.status)
        .add_columns(
            Image.label, Image.label_state, Image.split, Image.generator, Image.source, Image.cluster_id
        )
        .add_columns(Content.width, Content.height, Content.format)
        .select_from(Image)
        .outerjoin(Root)
        .outerjoin(Content)
    )
    if model is None:
        return query.add_columns(null().label("probability"))
    return query.outerjoin(Prediction, predicted_by(model)).add_columns(score.label("probability"))


def in_order(wanted: ImageFilter) -> list[Any]:
    """The order of a listing: a subset as it was saved, a model's surest calls first, else by id."""
    if wanted.subset:
        place = select(SubsetImage.position).filter_by(subset=wanted.subset, image_id=Image.id)
        return [place.correlate(Image).scalar_subquery()]
    if wanted.outcome in ("wrong", "right"):
        return [-func.abs(wanted.score - 0.5), Image.id]
    if wanted.outcome:
        passed = _one_of(OUTCOMES, wanted.outcome)[0] is False
        return [wanted.score if passed else wanted.score.desc(), Image.id]
    return [Image.id]


def count_images(workspace: Workspace, wanted: ImageFilter) -> int:
    with reading(workspace) as connection:
        return connection.scalar(wanted.select(func.count())) or 0


def list_images(workspace: Workspace, wanted: ImageFilter, limit: int, offset: int = 0) -> list[ImageRow]:
    """One page of the images, as rows of `images_query`."""
    page = wanted.select(Image.id).order_by(*in_order(wanted)).limit(limit).offset(offset)
    with reading(workspace) as connection:
        ids = connection.scalars(page).all()
        rows = connection.execute(images_query(wanted.model, wanted.score).where(Image.id.in_(ids)))
        found = {row.image_id: row for row in rows}
    return [found[image] for image in ids]
