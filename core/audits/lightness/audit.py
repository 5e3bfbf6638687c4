"""Does a model err more on darker or on lighter faces? Error rates by band of apparent lightness."""

from dataclasses import dataclass

from sqlalchemy import func, select

from core.audits import store
from core.audits.evaluation.measure import scored_model
from core.audits.lightness import faces
from core.manifest.audits import digest
from core.manifest.database import reading
from core.manifest.tables.audits import Lightness
from core.manifest.tables.images import OK, Image
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.estimate import Estimate
from core.stats.rates import rate, wilson
from core.stats.trend import Trend, trend
from core.workspace import Workspace

KIND = "lightness"


@dataclass(frozen=True)
class ClassErrors:
    """One class's errors on test images: reals that were flagged, or fakes that were missed."""

    label: str
    bands: list[Estimate]
    trend: Trend
    no_face: Estimate
    """The error rate where no face was found."""
    faces_found: Estimate
    """Among all examined images of the class, in any split."""

    @property
    def sentence(self) -> str:
        name = "false-positive rate" if self.label == "real" else "miss rate"
        test, images = self.trend, f"{self.trend.count:,} {self.label} test faces"
        if test.outcome == "too few":
            errors = sum(band.hits or 0 for band in self.bands)
            return (
                f"Too few to tell whether the {name} changes with lightness: {errors:,} wrong among "
                f"{images}. Seeing it triple would take about {test.needed:,} faces."
            )
        if test.outcome == "none":
            return f"The {name} shows no trend with lightness (p = {test.p_value:.2g}; {images})."
        filled = [band for band in self.bands if band.count]
        return (
            f"The {name} {test.outcome} with lightness (p = {test.p_value:.2g}): from {filled[0]} "
            f"on the darkest faces to {filled[-1]} on the lightest."
        )


@dataclass(frozen=True)
class LightnessAudit:
    model: str
    examined: int
    edges: list[float]
    """The L* at which each band after the first begins; empty where no face was found."""
    classes: list[ClassErrors]

    @property
    def sentence(self) -> str:
        if not self.examined:
            return "No image is large enough to hold a face of 64 px, so there is no lightness to audit."
        if not self.edges:
            return f"No face was found in {self.examined:,} images, so there is no lightness to audit."
        return " ".join(errors.sentence for errors in self.classes)


def audit_lightness(workspace: Workspace, model: str | None = None) -> LightnessAudit:
    """Examine new images, then measure the model's errors in each band."""
    name = scored_model(workspace, model)
    faces.examine(workspace)
    return measure(workspace, name)


def stored_lightness(workspace: Workspace, model: str, *, current: bool = False) -> LightnessAudit | None:
    return store.load(workspace, LightnessAudit, KIND, model, _inputs(workspace, model) if current else None)


def measure(workspace: Workspace, model: str) -> LightnessAudit:
    """Measure from the faces and predictions that the manifest holds."""
    inputs = _inputs(workspace, model)
    if stored := store.load(workspace, LightnessAudit, KIND, model, inputs):
        return stored
    edges = faces.assign_bands(workspace)
    found = _faces_found(workspace)
    held = load_scored(workspace, model).held
    classes = [
        _errors(label, held.where(held.is_("label", label)), found[label]) for label in ("real", "fake")
    ]
    audit = LightnessAudit(model, sum(estimate.count for estimate in found.values()), edges, classes)
    store.save(workspace, audit, KIND, model, inputs)
    return audit


def _errors(label: str, scored: EvaluationSet, faces_found: Estimate) -> ClassErrors:
    wrong, face = scored.flagged != scored.fake, scored.is_("face_found", 1)
    return ClassErrors(
        label,
        [rate(wrong, scored.groups, scored.is_("band", band + 1)) for band in range(faces.BANDS)],
        trend(wrong[face], scored.band[face], scored.groups[face], faces.BANDS),
        rate(wrong, scored.groups, scored.is_("face_found", 0)),
        faces_found,
    )


def _faces_found(workspace: Workspace) -> dict[str | None, Estimate]:
    members = (
        select(
            Image.label, func.count().label("size"), func.count().filter(Lightness.face_found).label("hits")
        )
        .join_from(Lightness, Image, Image.picture_id == Lightness.picture_id)
        .where(Image.status == OK)
        .group_by(Image.label, func.coalesce(Image.group_id, Image.id))
        .subquery()
        .c
    )
    query = select(
        members.label, func.sum(members.hits), func.sum(members.size), func.sum(members.size * members.size)
    )
    with reading(workspace) as connection:
        rows = connection.execute(query.group_by(members.label))
        found = {label: wilson(hits, count, count**2 / squares) for label, hits, count, squares in rows}
    return {"real": wilson(0, 0), "fake": wilson(0, 0)} | found


def _inputs(workspace: Workspace, model: str) -> str:
    with reading(workspace) as connection:
        examined = connection.execute(select(func.count(), func.sum(Lightness.picture_id))).one()
    return digest(store.revision(workspace, model), *examined)
