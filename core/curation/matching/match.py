"""The `match` step: a bias-matched, balanced selection, of a workspace's images or of a metadata table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from core.curation.matching.settings import MatchRule, MatchSettings, match_settings, save_match_settings
from core.curation.selections import save_selection
from core.curation.shortcuts.audit import ShortcutAudit, audit_properties, stored_shortcuts
from core.curation.shortcuts.properties import manifest_properties
from core.curation.splits.plan import SplitSettings
from core.errors import FauxlensError
from core.manifest import inputs
from core.manifest.results import Stored, StoredResult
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
    origins: list[Kept]
    before: ShortcutAudit
    after: ShortcutAudit
    """Of the matched images, without the held-out sets."""
    rule: MatchRule | None = None
    """None in a result that an earlier release stored."""


def match(workspace: Workspace, name: str, settings: MatchSettings, *, preview: bool = False) -> Match:
    """Match the workspace's labelled images and, unless previewing, save the selection and its settings."""

    def select() -> Match:
        table, stored = manifest_properties(workspace), stored_shortcuts(workspace)
        before = stored.value if stored and stored.current else audit_properties(table)
        kept, result = _match(table, name, settings, before)
        if not preview:
            save_match_settings(workspace, name, settings)
            save_selection(workspace, name, table["id"][kept].tolist())
        return result

    if preview:
        return select()
    with workspace.lock():
        return _stored(workspace, name, settings).replace(select)


def plan(
    workspace: Workspace, name: str, settings: MatchSettings, metadata: Path, output: Path | None
) -> Match:
    """Match the rows of a metadata table, and write those kept to `output`. No manifest is needed."""
    from core.curation.shortcuts.metadata import metadata_properties, write_plan

    table = metadata_properties(metadata, workspace.settings("split", SplitSettings).hold_out)
    kept, result = _match(table, name, settings, audit_properties(table))
    if output:
        save_match_settings(workspace, name, settings)
        write_plan(table[kept], output)
    return result


def stored_match(workspace: Workspace, name: str) -> Stored[Match] | None:
    return _stored(workspace, name, match_settings(workspace, name)).read()


def _stored(workspace: Workspace, name: str, settings: MatchSettings) -> StoredResult[Match]:
    return StoredResult(workspace, Match, f"match {name}", [inputs.LABELLED], settings=settings)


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
            f"No training fake shares its {'format, ' * (settings.format == 'same')}size and JPEG quality "
            "with a real, so nothing can be matched. "
            "Widen --min-side and --max-side, or add images. `fauxlens audit shortcuts` shows how the "
            "classes differ."
        )
    counts = table[["fake", "origin"]].assign(available=1, kept=kept, held=held)
    totals = counts.groupby(["fake", "origin"], observed=True).sum().reset_index()
    origins = [Kept("fake" if fake else "real", *rest) for fake, *rest in totals.to_numpy().tolist()]
    return kept, Match(name, settings, origins, before, audit_properties(table[paired]), rule)
