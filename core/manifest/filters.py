"""A set of images described by conditions: what every count links to, and what a URL can share."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from sqlalchemy import (
    Connection,
    Row,
    Select,
    and_,
    func,
    null,
    or_,
    select,
    true,
)

from core.errors import UsageError
from core.manifest.attributes import NONE, PREFIX, ColumnFilter, checked_filters, own_column
from core.manifest.conditions import (
    ARRIVAL,
    COUNTED,
    FAIR_SCORE,
    FIRST_FILE,
    HINT,
    IN_FORCE,
    IN_TESTS,
    OUTCOMES,
    PROBABILITY,
    Condition,
    measurable_by,
    one_of,
    outcome_is,
    predicted_by,
    seen_by,
)
from core.manifest.database import reading
from core.manifest.labels import REVIEWED
from core.manifest.params import decoded, each, encoded, only, split_bound, typed
from core.manifest.tables.audits import ExperimentScore, Lightness
from core.manifest.tables.curation import Selected, Selection
from core.manifest.tables.decisions import Decision, SubsetImage, TagChange
from core.manifest.tables.images import ARRIVED, IMAGE_PATH, OK, Content, Image, Root
from core.manifest.tables.models import Prediction
from core.manifest.tags import TAGGED
from core.workspace import Workspace

Query = Select[*tuple[Any, ...]]
ImageRow = Row[*tuple[Any, ...]]
Texts = str | tuple[str, ...] | None
Numbers = int | tuple[int, ...] | None

ALL_TESTS = "tests"
"""As a filter's split: `test` and everything held out."""

_IMAGE: dict[str, Any] = {
    "status": Image.status,
    "label": Image.label,
    "label_state": Image.label_state,
    "split": Image.split,
    "left_out": Image.left_out,
    "generator": Image.generator,
    "source": Image.source,
    "category": Image.category,
    "cluster": Image.cluster_id,
    "fold": Image.fold,
    "added": ARRIVED,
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
_SCORE: dict[str, Any] = {"probability": PROBABILITY, "logit": func.coalesce(Prediction.logit, null())}
_GROUPS: dict[tuple[str, object], Any] = {
    ("status", "any"): true(),
    ("status", "unusable"): Image.status != OK,
    ("split", ALL_TESTS): IN_TESTS,
    ("label_state", "reviewed"): Image.label_state.in_(REVIEWED),
    ("provenance", "any"): Content.provenance.is_not(None),
}
FIELDS = {"id": Image.id, "path": IMAGE_PATH, **_IMAGE, **_CONTENT, **_SCORE}
"""What images can be sorted and counted by, besides own columns."""


@dataclass(frozen=True)
class ImageFilter:
    """Every condition that is set must hold. A `min_` bound is included and a `max_` bound is not.

    A condition with several values holds for an image that has any of them.
    """

    status: str | tuple[str, ...] = OK
    """`ok`, `unusable` (any other status), `any`, or one exact status."""
    label: Texts = None
    label_state: Texts = None
    """One state, or `reviewed` for any that a decision gives."""
    split: Texts = None
    left_out: Texts = None
    generator: Texts = None
    source: Texts = None
    category: Texts = None
    cluster: Numbers = None
    fold: Texts = None
    min_added: str | None = None
    max_added: str | None = None
    """On `ARRIVED`."""
    search: str | None = None
    """Part of the path."""
    subset: str | None = None
    selection: Texts = None
    cause: Texts = None
    decided_by: Texts = None
    tag: Texts = None
    first_file: int | None = None
    """1 for only the first usable file of each picture, so that a picture counts once."""
    arrival: int | None = None
    """1 for only the pictures that came without a label."""

    format: Texts = None
    lossless: Numbers = None
    has_exif: Numbers = None
    subsampling: Texts = None
    jpeg_tables: Texts = None
    provenance: Texts = None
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
    band: Numbers = None
    face: Numbers = None

    model: str | None = None
    outcome: Texts = None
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

    columns: tuple[ColumnFilter, ...] = ()
    """Conditions on the user's own columns. Their parameters are `column.NAME`, with `min_` and `max_`."""
    sort: str | None = None
    """A key of `FIELDS` or `column.NAME`, after a minus sign for descending order. Empty values come last."""

    def to_params(self) -> dict[str, str]:
        """URL parameters. Several values are written as a JSON list."""
        params = {
            name: getattr(self, name) for name in BUILT_IN if getattr(self, name) != getattr(_ALL, name)
        }
        for own in self.columns:
            key = PREFIX + own.name
            params |= {key: own.values or None, f"min_{key}": own.low, f"max_{key}": own.high}
        return {name: encoded(value) for name, value in params.items() if value is not None}

    @classmethod
    def from_params(cls, params: Mapping[str, object]) -> "ImageFilter":
        """From what `to_params` gives, or from plain values and lists of them. Other names are passed over.

        `core.manifest.facets.parse_filter` is for names that a person wrote.
        """
        values: dict[str, Any] = {}
        own: dict[str, dict[str, Any]] = {}
        for name, given in params.items():
            end, key = split_bound(name)
            if not (name in BUILT_IN or key.startswith(PREFIX)) or not (texts := decoded(name, given)):
                continue
            if name in BUILT_IN:
                values[name] = typed(name, texts, _HINTS[name])
            else:
                part = {"min_": "low", "max_": "high", "": "values"}[end]
                own.setdefault(key.removeprefix(PREFIX), {})[part] = only(name, texts) if end else texts
        return cls(**values, columns=tuple(ColumnFilter(name, **own[name]) for name in sorted(own)))

    def with_params(self, changes: Mapping[str, object]) -> "ImageFilter":
        """This filter with some parameters set, or removed by None."""
        return self.from_params({**self.to_params(), **changes})

    def checked(self, connection: Connection) -> "ImageFilter":
        """This filter, prepared for a quick query. It raises for an own column that the workspace lacks."""
        return dataclasses.replace(self, columns=checked_filters(connection, self.columns))

    @property
    def score(self) -> Any:
        return FAIR_SCORE if self.out_of_fold else PROBABILITY

    @property
    def by_score(self) -> bool:
        """Whether a model's scores decide which images match."""
        return bool(self.outcome or self.versus_outcome or self.trial_outcome or self._compared(_SCORE))

    def select(self, *columns: Any, scored: bool = False, field: str = "") -> Query:
        """Select columns of the matching images; with `scored`, of the model's predictions too.

        Only the tables that the conditions and `field` need are joined, which is what keeps counting quick.
        """
        query = select(*columns).select_from(Image)
        if self.search or field == "path":
            query = query.join(Root)
        if self.search:
            query = query.where(IMAGE_PATH.contains(self.search, autoescape=True))
        if (traits := self._compared(_CONTENT)) or field in _CONTENT:
            query = query.join(Content, isouter=not traits).where(*traits)
        scores = self._compared(_SCORE)
        if self.outcome:
            scores.append(or_(*(outcome_is(self.model, one, self.score) for one in each(self.outcome))))
        if self.measured:
            scores.append(PROBABILITY.is_not(None))
        if (scores or field in _SCORE) and self.model is None:
            raise UsageError("Filtering or sorting by score needs a model; choose one.")
        if scores or scored or field in _SCORE:
            query = query.outerjoin(Prediction, predicted_by(self.model)).where(*scores)
        own = (column.condition() for column in self.columns)
        return query.where(*self._compared(_IMAGE), *own, *self._memberships())

    def select_field(self, connection: Connection, name: str) -> tuple[Query, Any]:
        """A query for a key of `FIELDS`, `tag` or `column.NAME` of the matching images, and its column."""
        if name == "tag":
            tagged = (TagChange.picture_id == Image.picture_id) & TAGGED
            return self.select(TagChange.tag).outerjoin(TagChange, tagged), TagChange.tag
        if name.startswith(PREFIX):
            value = own_column(connection, name).of_image.label("own")
        elif name in FIELDS:
            value = self.score if name == "probability" else FIELDS[name]
        else:
            raise UsageError(f"There is no field {name!r}; choose {', '.join(FIELDS)} or {PREFIX}NAME.")
        return self.select(value, field=name), value

    def _compared(self, fields: Mapping[str, Any]) -> list[Condition]:
        found = []
        for name, field in fields.items():
            if values := each(getattr(self, name, None)):
                special = {NONE: field.is_(None)} | {v: c for (n, v), c in _GROUPS.items() if n == name}
                plain = [value for value in values if value not in special]
                any_plain = [field.in_(plain)] if plain else []
                found.append(or_(*any_plain, *(special[value] for value in values if value in special)))
            if (low := getattr(self, f"min_{name}", None)) is not None:
                found.append(field >= low)
            if (high := getattr(self, f"max_{name}", None)) is not None:
                found.append(field < high)
        return found

    def _memberships(self) -> Iterator[Condition]:
        if self.arrival:
            yield ARRIVAL
        if self.first_file:
            yield FIRST_FILE
        if self.subset:
            yield Image.id.in_(select(SubsetImage.image_id).filter_by(subset=self.subset))
        decided = select(Decision.picture_id).where(IN_FORCE)
        tagged = select(TagChange.picture_id).where(TAGGED).correlate(None)
        for pictures, field, wanted in (
            (select(Selected.picture_id).join(Selection), Selection.name, self.selection),
            (decided, Decision.cause, self.cause),
            (decided, Decision.reviewer.collate("NOCASE"), self.decided_by),
            (tagged, TagChange.tag, self.tag),
            (select(Lightness.picture_id), Lightness.band, self.band),
            (select(Lightness.picture_id), Lightness.face_found, self.face),
        ):
            if values := each(wanted):
                none = [Image.picture_id.not_in(pictures.where(field.is_not(None)))] if NONE in values else []
                yield or_(Image.picture_id.in_(pictures.where(field.in_(values))), *none)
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
                tried.where(one_of(calls, self.trial_outcome)) if self.trial_outcome else tried
            )


_ALL = ImageFilter()
_HINTS = get_type_hints(ImageFilter)
BUILT_IN = tuple(field.name for field in dataclasses.fields(ImageFilter) if field.name != "columns")


def images_query(model: str | None = None, score: Any = PROBABILITY) -> Query:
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
        passed = all(one_of(OUTCOMES, outcome)[0] is False for outcome in each(wanted.outcome))
        return [wanted.score if passed else wanted.score.desc(), Image.id]
    return [Image.id]


def ordered_ids(connection: Connection, wanted: ImageFilter) -> Query:
    """The ids of the matching images, in the order of the filter's `sort`, or else of `in_order`."""
    wanted = wanted.checked(connection)
    if not wanted.sort:
        return wanted.select(Image.id).order_by(*in_order(wanted))
    query, value = wanted.select_field(connection, wanted.sort.removeprefix("-"))
    order = value.desc() if wanted.sort.startswith("-") else value.asc()
    return query.with_only_columns(Image.id).order_by(order.nulls_last(), Image.id)


def first_matches(connection: Connection, wanted: ImageFilter, pictures: list[int]) -> list[ImageRow]:
    """The first usable file of each of these pictures that matches, as a row of `images_query`."""
    first = wanted.select(func.min(Image.id)).where(Image.picture_id.in_(pictures), Image.status == OK)
    ids = connection.scalars(first.group_by(Image.picture_id)).all()
    return list(connection.execute(images_query(wanted.model, wanted.score).where(Image.id.in_(ids))))


def count_images(workspace: Workspace, wanted: ImageFilter) -> int:
    with reading(workspace) as connection:
        return connection.scalar(wanted.checked(connection).select(func.count())) or 0


def list_images(workspace: Workspace, wanted: ImageFilter, limit: int, offset: int = 0) -> list[ImageRow]:
    """One page of the images, as rows of `images_query`."""
    with reading(workspace) as connection:
        ids = connection.scalars(ordered_ids(connection, wanted).limit(limit).offset(offset)).all()
        rows = connection.execute(images_query(wanted.model, wanted.score).where(Image.id.in_(ids)))
        found = {row.image_id: row for row in rows}
    return [found[image] for image in ids]
