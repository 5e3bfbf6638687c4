"""One self-contained HTML file that says whether a model can be trusted, and why."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import func, select

from core.audits import store
from core.audits.compare import Comparison, compare
from core.audits.evaluation.measure import Evaluation, measure, scored_model
from core.audits.generators.audit import stored_generator_audits
from core.audits.lightness.audit import measure as measure_lightness
from core.audits.lightness.faces import examine
from core.audits.robustness.audit import stored_robustness
from core.curation.shortcuts.audit import audit_shortcuts
from core.errors import UsageError
from core.manifest.audits import digest
from core.manifest.database import reading
from core.manifest.summary import summary
from core.manifest.tables.audits import Audit
from core.models import registry
from core.reporting import calibration, cards, generators, lightness, robustness
from core.reporting import compare as compare_view
from core.reporting import evaluation as evaluation_view
from core.reporting.blocks import Block, Text
from core.reporting.verdict import verdict
from core.workspace import Workspace, replacing

TEMPLATE = Path(__file__).with_name("report.html.jinja")
_START = "<!doctype html><!-- Fauxlens report "
_STALE = Text("The labels or splits have changed since this audit was run.", "warning")


def write_report(workspace: Workspace, model: str | None = None, output: Path | None = None) -> Path:
    """Bring the quick audits up to date and write them all out. It holds no image and no path."""
    path = output or workspace.root / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A report is an HTML file, and {path} does not end in .html; choose another name.")
    if not output and path.exists() and not _first_line(path).startswith(_START):
        raise UsageError(f"{path} is not a Fauxlens report, so it is kept. Name another file with --output.")
    name = scored_model(workspace, model)
    examine(workspace)
    stamp = _refresh(workspace, name)
    if _first_line(path) != stamp:
        with replacing(path) as draft:
            draft.write_text(report_html(workspace, name), encoding="utf-8")
    return path


def report_html(workspace: Workspace, name: str) -> str:
    """The report, from the predictions and faces that the manifest holds. No model runs."""
    stamp, evaluation, faces = (
        _refresh(workspace, name),
        measure(workspace, name),
        measure_lightness(workspace, name),
    )
    rival = _against_champion(workspace, name)
    sections: dict[str, Iterable[Block]] = {
        "Data": cards.data_card(workspace),
        "Leaks and shortcuts": cards.leaks_and_shortcuts(workspace, name),
        "Model": cards.model_card(workspace, name),
        "Evaluation": _evaluation(evaluation),
        "Calibration": _calibration(evaluation),
        "Generators": _generators(workspace),
        "Robustness": _robustness(workspace, name),
        "Lightness": lightness.overview(faces),
        **({"Against the champion": compare_view.overview(rival)} if rival else {}),
        "Limits": map(Text, cards.LIMITS),
        "To reproduce it": cards.reproduction(workspace, name, evaluation.label_version),
    }
    return f"{stamp}\n{_render(workspace, evaluation, sections)}"


def _refresh(workspace: Workspace, name: str) -> str:
    """Bring the quick audits up to date. Returns the report's first line, which names all that is in it."""
    results = measure(workspace, name), measure_lightness(workspace, name), _against_champion(workspace, name)
    audit_shortcuts(workspace)
    with reading(workspace) as connection:
        audits = connection.scalar(select(func.group_concat(Audit.inputs)))
    return f"{_START}{digest(results, audits, summary(workspace).rows, version('fauxlens'))} -->"


def _against_champion(workspace: Workspace, name: str) -> Comparison | None:
    champion = registry.champion(workspace)
    return compare(workspace, name, champion) if champion and champion != name else None


def _render(workspace: Workspace, evaluation: Evaluation, sections: dict[str, Iterable[Block]]) -> str:
    from jinja2 import Environment, StrictUndefined
    from plotly.offline import get_plotlyjs

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shape"] = lambda block: type(block).__name__
    return environment.from_string(TEMPLATE.read_text("utf-8")).render(
        verdict=verdict(workspace, evaluation.model),
        test=evaluation.headline,
        sections=sections,
        written=datetime.now(UTC),
        plotly=get_plotlyjs(),
    )


def _first_line(path: Path) -> str:
    with suppress(FileNotFoundError), path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(200).rstrip()
    return ""


def _evaluation(evaluation: Evaluation) -> Iterator[Block]:
    yield from evaluation_view.overview(evaluation)
    yield from evaluation_view.curves(evaluation)
    for result in evaluation.tests:
        yield Text(f"{result.split} in detail", "heading")
        yield from evaluation_view.detail(evaluation.model, result)


def _calibration(evaluation: Evaluation) -> Iterator[Block]:
    yield from calibration.overview(evaluation)
    for result in evaluation.tests:
        yield from calibration.diagram(evaluation.model, result)
    if (test := evaluation.headline) and test.confusion.f1.value is not None:
        yield Text(f"What a flag is worth, by the rates on {test.split}", "heading")
        yield calibration.worth(test.confusion.recall, test.confusion.false_positive_rate)


def _generators(workspace: Workspace) -> Iterator[Block]:
    if not (audits := stored_generator_audits(workspace)):
        yield Text("Not run. `fauxlens audit generators` tests a recipe on generators that it has not seen.")
    for audit in audits:
        yield Text(audit.options.title, "heading")
        yield from [_STALE] * (audit.revision != store.revision(workspace))
        yield from generators.overview(audit)


def _robustness(workspace: Workspace, model: str) -> Iterator[Block]:
    if audit := stored_robustness(workspace, model):
        yield from [_STALE] * (audit.revision != store.revision(workspace, model))
        yield from robustness.overview(audit)
    else:
        yield Text("Not run. `fauxlens audit robustness` tests compressed, resized and filtered images.")
