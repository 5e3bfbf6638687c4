"""The audits of a workspace. Each is the `fauxlens audit` command of its name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from core.workspace import Workspace
from fauxlens.results import Result

if TYPE_CHECKING:
    from core.audits.compare import Comparison
    from core.audits.generators.audit import GeneratorAudit
    from core.audits.labels import LabelAudit
    from core.audits.lightness.audit import LightnessAudit
    from core.audits.robustness.audit import Robustness
    from core.curation.shortcuts.audit import ShortcutAudit


@dataclass(frozen=True)
class Audits:
    """Where a model is not named, it is the champion."""

    _workspace: Workspace

    def robustness(
        self, model: str | None = None, *, limit: int = 200, edits: Sequence[str] = ()
    ) -> Result[Robustness]:
        """Score test images again after compression, resizing, blur, noise, crops, filters and sharing."""
        from core.audits.robustness.audit import audit_robustness
        from core.reporting.robustness import overview

        found = audit_robustness(self._workspace, model, limit=limit, only=edits)
        return Result(found, [found.untouched, *found.outcomes], overview(found))

    def compare(self, first: str, second: str = "champion", *, split: str = "tests") -> Result[Comparison]:
        """Measure two models on the same images. To choose between them, use `split="val"`."""
        from core.audits.compare import compare
        from core.reporting.compare import overview

        found = compare(self._workspace, first, second, split)
        return Result(found, [found.first, found.second], overview(found))

    def generators(
        self,
        recipe: str = "auto",
        *,
        design: Literal["leave-out", "folds", "single"] = "leave-out",
        seeds: int = 1,
        settings: Mapping[str, Any] | None = None,
    ) -> Result[GeneratorAudit]:
        """Train a recipe several times, to see how it does on generators that it has not seen."""
        from core.audits.generators.audit import GeneratorOptions, audit_generators
        from core.reporting.generators import overview

        found = audit_generators(
            self._workspace, GeneratorOptions(design, recipe, seeds=seeds, settings=settings or {})
        )
        return Result(found, found.cells, overview(found))

    def lightness(self, model: str | None = None) -> Result[LightnessAudit]:
        """Test whether errors rise or fall with the apparent lightness of faces."""
        from core.audits.lightness.audit import audit_lightness
        from core.reporting.lightness import overview

        found = audit_lightness(self._workspace, model)
        return Result(found, found.classes, overview(found))

    def shortcuts(self, selection: str | None = None) -> Result[ShortcutAudit]:
        """Measure how well file properties and your own columns predict the label, without the pixels."""
        from core.curation.shortcuts.audit import audit_shortcuts
        from core.reporting.blocks import Table, Text
        from core.reporting.shortcuts import sentence, side_by_side

        found = audit_shortcuts(self._workspace, selection)
        return Result(
            found,
            found.properties,
            [Text(sentence(found), "lead"), Table(["Property", "AUC"], side_by_side(found))],
        )

    def labels(self, model: str | None = None, *, limit: int = 100) -> Result[LabelAudit]:
        """List the labels that are most likely wrong. The result's table opens as a review queue."""
        from core.audits.labels import audit_labels
        from core.reporting.blocks import Text

        found = audit_labels(self._workspace, model, limit)
        return Result(found, found.suspects, [Text(found.sentence, "lead")])
