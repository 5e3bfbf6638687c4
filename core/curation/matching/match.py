"""The `match` step: a bias-matched, balanced selection, of a workspace's images or of a metadata table."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from core.curation.matching.settings import MatchSettings, save_match_settings
from core.curation.selections import save_selection, selection_report
from core.curation.shortcuts.audit import ShortcutAudit, audit_shortcuts, audit_traits
from core.curation.shortcuts.properties import manifest_traits
from core.curation.splits.plan import SplitSettings
from core.errors import FauxlensError
from core.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Kept:
    label: str
    origin: str
    available: int
    kept: int
    held_out: int
    """Those of the kept that are held out, and so were not matched."""


@dataclass(frozen=True)
class Match:
    name: str
    settings: MatchSettings
    sentence: str
    origins: list[Kept]
    before: ShortcutAudit
    after: ShortcutAudit
    """Of the matched images, without the held-out sets."""

    @property
    def outcome(self) -> str:
        remains = (
            " Matching only chooses files, so such differences can stay. Training narrows them: it gives "
            "lossless files a JPEG pass and both classes one geometry, and shows a detector pixels only."
        )
        return f"After matching: {self.after.sentence}" + remains * self.after.shortcut


def match(workspace: Workspace, name: str, settings: MatchSettings, *, preview: bool = False) -> Match:
    """Match the workspace's labelled images and, unless previewing, save the selection and its settings."""
    table = manifest_traits(workspace)
    kept, result = _match(table, name, settings, audit_shortcuts(workspace))
    if not preview:
        with workspace.lock():
            save_match_settings(workspace, name, settings)
            save_selection(workspace, name, table["id"][kept].tolist(), asdict(result))
    return result


def plan(
    workspace: Workspace, name: str, settings: MatchSettings, metadata: Path, output: Path | None
) -> Match:
    """Match the rows of a metadata table, and write those kept to `output`. No manifest is needed."""
    from core.curation.shortcuts.metadata import metadata_traits, write_plan

    table = metadata_traits(metadata, workspace.settings("split", SplitSettings).hold_out)
    kept, result = _match(table, name, settings, audit_traits(table))
    if output:
        save_match_settings(workspace, name, settings)
        write_plan(table[kept], output)
    return result


def stored_match(workspace: Workspace, name: str) -> Match | None:
    report = selection_report(workspace, name)
    return TypeAdapter(Match).validate_python(report) if report else None


def _match(
    table: "pd.DataFrame", name: str, settings: MatchSettings, before: ShortcutAudit
) -> tuple["pd.Series[bool]", Match]:
    from core.curation.matching.pairing import matched

    if table["fake"].nunique() < 2:
        raise FauxlensError("Matching needs labelled images of both classes; add or label some first.")
    kept, rule = matched(table, settings)
    held = kept & table["split"].str.startswith("test_", na=False)
    if not (paired := kept & ~held).any():
        raise FauxlensError(
            "No training fake shares its size and JPEG quality with a real, so nothing can be matched. "
            "Widen --min-side and --max-side, or add images. `fauxlens audit shortcuts` shows how the "
            "classes differ."
        )
    counts = table[["fake", "origin"]].assign(available=1, kept=kept, held=held)
    totals = counts.groupby(["fake", "origin"], observed=True).sum().reset_index()
    origins = [Kept("fake" if fake else "real", *rest) for fake, *rest in totals.to_numpy().tolist()]
    generators = [
        origin.kept > origin.held_out
        for origin in origins
        if origin.label == "fake" and origin.available > origin.held_out
    ]
    sentence = (
        f"Matching keeps {paired.sum():,} of {len(table):,} images, half of them real, from "
        f"{sum(generators)} of {len(generators)} generators"
        + (f", and {held.sum():,} that are held out. " if held.any() else ". ")
        + rule
    )
    return kept, Match(name, settings, sentence, origins, before, audit_traits(table[paired]))
