"""Does a model err more on darker or on lighter faces? Error rates by band of apparent lightness."""

from dataclasses import dataclass

from sqlalchemy import func, select

from core.audits.evaluation.measure import scored_model
from core.audits.lightness import faces
from core.manifest import inputs
from core.manifest.database import reading
from core.manifest.results import Stored, StoredResult
from core.manifest.tables.audits import Lightness
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.estimate import Estimate
from core.stats.rates import rate
from core.stats.trend import Trend, trend
from core.workspace import Workspace


@dataclass(frozen=True)
class ClassErrors:
    """One class's errors on test images: reals that were flagged, or fakes that were missed."""

    label: str
    bands: list[Estimate]
    trend: Trend
    no_face: Estimate
    """The error rate where no face was found."""
    faces_found: Estimate
    """Among the test images that were examined."""


@dataclass(frozen=True)
class LightnessAudit:
    model: str
    examined: int
    edges: list[float]
    """The L* at which each band after the first begins; empty where no face was found."""
    classes: list[ClassErrors]


def audit_lightness(workspace: Workspace, model: str | None = None) -> LightnessAudit:
    """Score and examine new images, then measure the model's errors in each band."""
    name = scored_model(workspace, model)
    faces.examine(workspace)
    return _stored(workspace, name).update(lambda: _measure(workspace, name))


def stored_lightness(workspace: Workspace, model: str) -> Stored[LightnessAudit] | None:
    return _stored(workspace, model).read()


def _stored(workspace: Workspace, model: str) -> StoredResult[LightnessAudit]:
    return StoredResult(workspace, LightnessAudit, "lightness", [inputs.IMAGES, inputs.FACES], [model])


def _measure(workspace: Workspace, model: str) -> LightnessAudit:
    with reading(workspace) as connection:
        examined = connection.execute(
            select(func.count()).select_from(Lightness).where(faces.PRESENT)
        ).scalar_one()
    held = load_scored(workspace, model).held
    classes = [_errors(label, held.where(held.is_("label", label))) for label in ("real", "fake")]
    return LightnessAudit(model, examined, faces.band_edges(workspace), classes)


def _errors(label: str, scored: EvaluationSet) -> ClassErrors:
    wrong = scored.flagged != scored.fake
    face, no_face = scored.is_("face_found", 1), scored.is_("face_found", 0)
    return ClassErrors(
        label,
        [rate(wrong, scored.groups, scored.is_("band", band + 1)) for band in range(faces.BANDS)],
        trend(wrong[face], scored.band[face], scored.groups[face], faces.BANDS),
        rate(wrong, scored.groups, no_face),
        rate(face, scored.groups, face | no_face),
    )
