"""One image's case as a single HTML file, for a reader who has never seen Fauxlens.

It may be sent to someone outside, so it holds no folder name, and its copy of the image has no metadata.
"""

import base64
from datetime import UTC, datetime
from pathlib import Path

from PIL import Image

from core.audits.case import Case, CaseScore, gather_case
from core.audits.evaluation.measure import stored_evaluation
from core.detectors.forensics import drawing
from core.errors import UsageError
from core.imaging import edits
from core.manifest.labels import LABEL_STATES, in_force, standing
from core.reporting import evidence
from core.reporting.templates import template
from core.workspace import Workspace, replacing

SIDE = 1200  # of the embedded copy, which keeps the file small enough for an email
LIMITS = (
    "A score supports a review; it proves nothing. It cannot show who made an image, or why.",
    "Real images are sometimes flagged, above all when they are retouched, filtered, drawn or very small.",
    "Generated images are sometimes missed, above all from generators that are newer than the model.",
    "The model looks for fully generated images. It cannot tell whether a part of a photograph was edited.",
    "The score assumes as many generated images as the model was calibrated with. Where they are rarer, "
    "more of the flagged images are real.",
    "The camera's original file, or other pictures of the same scene, are better evidence than any score.",
)
_ROLES = {"train": "trained", "val": "calibrated"}


def case_file_name(case_name: str) -> str:
    return f"case-{Path(case_name).stem[:100]}.html"


def write_case_file(
    workspace: Workspace, image: str | Path | int, model: str | None, output: Path | None
) -> Path:
    """By default it is `case-NAME.html` in the current folder."""
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A case file is HTML, and {output} does not end in .html; choose another name.")
    case = gather_case(workspace, image, model)
    path = (output or Path(case_file_name(case.name))).absolute()
    if not output and path.exists() and case.sha256.encode() not in path.read_bytes():
        raise UsageError(f"{path} is not this image's case file, so it is kept. Name another with --output.")
    with replacing(path) as draft:
        draft.write_bytes(case_html(workspace, case))
    return path


def case_html(workspace: Workspace, case: Case) -> bytes:
    picture, score = case.picture, next(iter(case.scores), None)
    heat_map = picture and case.attention is not None and drawing.heat_map(picture.image, case.attention)
    page = template("case_file").render(
        case=case,
        score=score,
        words=evidence,
        image=picture and _embedded(picture.image),
        heat_map=heat_map and _embedded(heat_map),
        about_score=_about(score) if score else [],
        accuracy=score and _accuracy(workspace, score.model),
        period=_period,
        label=_label(case),
        decisions=_decisions(case),
        limits=LIMITS,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        time=_time,
    )
    return page.encode(errors="replace")


def _embedded(image: Image.Image) -> str:
    data = edits.encode(edits.shrink(image, SIDE), "JPEG", quality=92, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"


def _time(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def _period(score: CaseScore) -> str:
    if not score.champion:
        return ""
    start, end = score.champion
    return f"from {_time(start)} to {_time(end)}" if end else f"since {_time(start)}"


def _about(score: CaseScore) -> list[str]:
    stored = (
        "This is the score that was stored when the model first scored the image, with its threshold then."
    )
    sentences = [stored if score.stored else "This score was computed for this case file; none was stored."]
    if score.champion:
        sentences.append(f"{score.model} was the model in use (the champion) {_period(score)}.")
    if score.role:
        sentences.append(
            f"The model was {_ROLES[score.role]} with this image and its label, so the score leans towards "
            "that label and is no independent opinion."
        )
    return sentences


def _accuracy(workspace: Workspace, model: str) -> str:
    stored = stored_evaluation(workspace, model) if workspace.exists() else None
    if not (stored and (test := stored.value.headline)):
        return "How often this model is wrong has not been measured on the images of this workspace."
    flagged, found = test.confusion.false_positive_rate, test.confusion.recall
    return (
        f"In its last test, the share of real images that this model wrongly flagged was {flagged}. "
        f"The share of generated images that it flagged was {found}."
        + " The test images or their labels have changed since."
        * (not stored.current)
    )


def _label(case: Case) -> str:
    if case.label_state is None:
        return "This image is not in the workspace, so nobody has recorded a decision about it."
    state = LABEL_STATES[case.label_state]
    label = f"Its label is {case.label} ({state})." if case.label else f"Its status is: {state}."
    return label + " No reviewer has decided on it." * (not case.decisions)


def _decisions(case: Case) -> list[tuple[str, ...]]:
    """When, who, what, why, and whether it still counts."""
    states = {row.id: "overruled" for row in standing(case.decisions)}
    states |= {row.id: "in force" for row in in_force(case.decisions)}
    return [
        (
            _time(row.created_at),
            row.reviewer,
            row.decision.replace("_", " "),
            "; ".join(filter(None, (row.cause, row.note))),
            states.get(row.id, "undone"),
        )
        for row in case.decisions
        if row.decision != "undo"
    ]
