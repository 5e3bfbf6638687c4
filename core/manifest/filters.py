"""A set of images described by conditions: what every count links to, and what a URL can share."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from sqlalchemy import ColumnElement, Row, Select, func, null, select

from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.tables.audits import Lightness
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.manifest.tables.models import Model, Prediction
from core.workspace import Workspace

NONE = "(none)"
"""As a filter's value: the images where that column is empty."""

_FLAGGED = Prediction.probability >= Model.threshold
OUTCOMES: dict[str, ColumnElement[bool]] = {
    "false_positive": _FLAGGED & (Image.label == "real"),
    "false_negative": ~_FLAGGED & (Image.label == "fake"),
    "true_positive": _FLAGGED & (Image.label == "fake"),
    "true_negative": ~_FLAGGED & (Image.label == "real"),
    "flagged": _FLAGGED,
    "passed": ~_FLAGGED,
    "unsure": Prediction.unsure.is_(True),
}
_EQUALS = {
    "label": Image.label,
    "label_state": Image.label_state,
    "split": Image.split,
    "left_out": Image.left_out,
    "generator": Image.generator,
    "source": Image.source,
    "category": Image.category,
    "cluster": Image.cluster_id,
    "format": Content.format,
}
_RANGES: dict[str, Any] = {
    "probability": Prediction.probability,
    "side": func.min(Content.width, Content.height),
    "quality": Content.jpeg_quality,
}


@dataclass(frozen=True)
class ImageFilter:
    """Every condition that is set must hold. A `min_` bound is included and a `max_` bound is not."""

    status: str = OK
    """`ok`, `unusable` (any other status), or one exact status."""
    label: str | None = None
    label_state: str | None = None
    split: str | None = None
    left_out: str | None = None
    generator: str | None = None
    source: str | None = None
    category: str | None = None
    cluster: int | None = None
    format: str | None = None
    band: int | None = None
    search: str | None = None
    """Part of the path."""
    model: str | None = None
    outcome: str | None = None
    """A key of `OUTCOMES`. It and the probability bounds need `model`."""
    min_probability: float | None = None
    max_probability: float | None = None
    min_side: int | None = None
    max_side: int | None = None
    min_quality: int | None = None
    max_quality: int | None = None

    def to_params(self) -> dict[str, str]:
        fields = dataclasses.fields(self)
        return {f.name: str(value) for f in fields if (value := getattr(self, f.name)) != f.default}

    @classmethod
    def from_params(cls, params: Mapping[str, str]) -> "ImageFilter":
        values = {}
        for name, hint in get_type_hints(cls).items():
            if text := params.get(name):
                try:
                    values[name] = getattr(hint, "__args__", (hint,))[0](text)
                except ValueError:
                    raise UsageError(f"The filter {name} must be a number, not {text!r}.") from None
        return cls(**values)

    def apply(self, query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
        """Narrow a query built on `images_query`."""
        query = query.where(Image.status != OK if self.status == "unusable" else Image.status == self.status)
        for name, column in _EQUALS.items():
            if (value := getattr(self, name)) is not None:
                query = query.where(column.is_(None) if value == NONE else column == value)
        if self.band is not None:
            query = query.where(Image.content_id.in_(select(Lightness.content_id).filter_by(band=self.band)))
        if self.search:
            query = query.where(IMAGE_PATH.contains(self.search, autoescape=True))
        scored = (self.outcome, self.min_probability, self.max_probability)
        if self.model is None and any(value is not None for value in scored):
            raise UsageError("Filtering by score needs a model; choose one.")
        if self.outcome:
            if self.outcome not in OUTCOMES:
                raise UsageError(f"{self.outcome!r} is no outcome; choose from {', '.join(OUTCOMES)}.")
            query = query.where(OUTCOMES[self.outcome])
        for name, measure in _RANGES.items():
            if (low := getattr(self, f"min_{name}")) is not None:
                query = query.where(measure >= low)
            if (high := getattr(self, f"max_{name}")) is not None:
                query = query.where(measure < high)
        return query


def images_query(model: str | None = None) -> Select[*tuple[Any, ...]]:
    """Every image with what a page shows of it, and that model's probability where it has one."""
    query = (
        select(Image.id.label("image_id"), Image.content_id, Content.sha256, IMAGE_PATH, Image.status)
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
    scored = (Prediction.model_id == Model.id) & (Prediction.content_id == Image.content_id)
    return (
        query.outerjoin(Model, Model.name == model)
        .outerjoin(Prediction, scored)
        .add_columns(Prediction.probability)
    )


def count_images(workspace: Workspace, wanted: ImageFilter) -> int:
    with reading(workspace) as connection:
        return (
            connection.scalar(wanted.apply(images_query(wanted.model)).with_only_columns(func.count())) or 0
        )


def list_images(
    workspace: Workspace, wanted: ImageFilter, limit: int, offset: int = 0
) -> list[Row[*tuple[Any, ...]]]:
    """One page of the images; a model's most confident calls come first."""
    order: Any = Image.id
    if wanted.outcome:
        passed = wanted.outcome in ("false_negative", "true_negative", "passed")
        order = Prediction.probability if passed else Prediction.probability.desc()
    query = wanted.apply(images_query(wanted.model)).order_by(order).limit(limit).offset(offset)
    with reading(workspace) as connection:
        return list(connection.execute(query))
