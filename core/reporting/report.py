"""One self-contained HTML file that says whether a model can be trusted, and why."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from core.audits.compare import stored_comparison
from core.audits.evaluation.measure import Evaluation, stored_evaluation
from core.audits.generators.audit import stored_generator_audits
from core.audits.lightness.audit import stored_lightness
from core.audits.robustness.audit import stored_formats, stored_robustness
from core.audits.update import quick_audits_due
from core.curation.shortcuts.audit import stored_shortcuts
from core.errors import UsageError
from core.manifest.filters import ALL_TESTS
from core.manifest.inputs import digest
from core.manifest.results import Stored
from core.models import registry
from core.reporting import calibration, cards, formats, generators, lightness, robustness
from core.reporting import compare as compare_view
from core.reporting import evaluation as evaluation_view
from core.reporting.blocks import OUT_OF_DATE, Block, Text
from core.reporting.templates import template
from core.reporting.verdict import verdict
from core.workspace import Workspace, replacing

_START = "<!doctype html><!-- Fauxlens report "
T = TypeVar("T")


def write_report(workspace: Workspace, model: str | None = None, output: Path | None = None) -> Path:
    """Bring the quick audits up to date and write them all out. It holds no image and no path."""
    path = output or workspace.root / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A report is an HTML file, and {path} does not end in .html; choose another name.")
    if not output and path.exists() and not _first_line(path).startswith(_START):
        raise UsageError(f"{path} is not a Fauxlens report, so it is kept. Name another file with --output.")
    content = _content(workspace, registry.resolve(workspace, model))
    if _first_line(path) != _stamp(content):
        with replacing(path) as draft:
            draft.write_text(_render(content), encoding="utf-8")
    return path


def report_html(workspace: Workspace, model: str) -> str:
    """What `write_report` would write."""
    return _render(_content(workspace, model))


def _content(workspace: Workspace, model: str) -> dict[str, Any]:
    """The template's variables, once the quick audits are up to date."""
    for run in quick_audits_due(workspace, model).values():
        run()
    evaluation, champion = stored_evaluation(workspace, model), registry.champion(workspace)
    rival = stored_comparison(workspace, model, champion, ALL_TESTS) if champion else None
    sections: dict[str, Iterable[Block]] = {
        "Data": cards.data_card(workspace),
        "Leaks and shortcuts": _dated(
            stored_shortcuts(workspace), partial(cards.leaks_and_shortcuts, workspace, model)
        ),
        "Both classes converted alike": _formats(workspace, model),
        "Model": cards.model_card(workspace, model),
        "Evaluation": _dated(evaluation, _evaluation),
        "Calibration": _dated(evaluation, _calibration),
        "Generators": _generators(workspace),
        "Robustness": _robustness(workspace, model),
        "Lightness": _dated(stored_lightness(workspace, model), lightness.overview),
        "Against the champion": _dated(rival, compare_view.overview),
        "Limits": map(Text, cards.LIMITS),
        "To reproduce it": cards.reproduction(
            workspace, model, evaluation.value.label_version if evaluation else 0
        ),
    }
    return {
        "verdict": verdict(workspace, model),
        "test": evaluation and evaluation.value.headline,
        "sections": {title: shown for title, blocks in sections.items() if (shown := list(blocks))},
    }


def _stamp(content: dict[str, Any]) -> str:
    """The report's first line. A report that would say the same is not written again."""
    return f"{_START}{digest(content)} -->"


def _render(content: dict[str, Any]) -> str:
    from plotly.offline import get_plotlyjs

    page = template("report").render(content, written=datetime.now(UTC), plotly=get_plotlyjs())
    return f"{_stamp(content)}\n{page}"


def _dated(stored: Stored[T] | None, view: Callable[[T], Iterable[Block]]) -> Iterator[Block]:
    if stored:
        yield from [] if stored.current else [Text(OUT_OF_DATE, "warning")]
        yield from view(stored.value)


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
        yield Text(audit.value.options.title, "heading")
        yield from _dated(audit, generators.overview)


def _formats(workspace: Workspace, model: str) -> Iterator[Block]:
    if audit := stored_formats(workspace, model):
        yield from _dated(audit, formats.overview)
    elif (shortcuts := stored_shortcuts(workspace)) and shortcuts.value.shortcut:
        yield Text(formats.NOT_RUN)


def _robustness(workspace: Workspace, model: str) -> Iterator[Block]:
    if audit := stored_robustness(workspace, model):
        yield from _dated(audit, robustness.overview)
    else:
        yield Text("Not run. `fauxlens audit robustness` tests compressed, resized and filtered images.")
