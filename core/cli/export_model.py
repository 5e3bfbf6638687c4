"""`fauxlens models export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.terminal import AsJson, report
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.models.exporting.export import ExportedFile


def export(
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A name or folder, `champion` or `starter`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
    as_json: AsJson = False,
) -> None:
    """Write a model as one ONNX file, which scores without Fauxlens.

    \b
    fauxlens models export champion detector.onnx
    """
    from core.models.exporting.export import export_model

    report(export_model(Workspace.current(), name, file), as_json, _describe)


def _describe(result: "ExportedFile") -> str:
    return (
        f"Wrote {result.model} to {result.path} ({result.bytes / 1e6:,.0f} MB). "
        f"An image is fake from a probability of {result.threshold:.3f}. docs/export.md shows how to run it."
    )
