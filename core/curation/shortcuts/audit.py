"""The shortcut audit: do file properties predict the label without the pixels?"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from core.curation.selections import within
from core.curation.shortcuts.columns import ColumnAuc, column_aucs
from core.curation.shortcuts.distributions import Distribution, distribution
from core.curation.shortcuts.properties import PROPERTIES, manifest_properties
from core.manifest import inputs
from core.manifest.results import Stored, StoredResult
from core.manifest.tables.images import Image
from core.stats.estimate import Array, Estimate
from core.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

# A shortcut's whole interval lies above this. The margin over 0.5 covers ten tries at one question, and
# keeps a large set from reporting differences too slight to matter.
SHORTCUT_AUC = 0.57
MetadataBaseline = Callable[[Array], Estimate | None]


@dataclass(frozen=True)
class FileProperty:
    name: str
    auc: Estimate | None
    """None where every image has the same value."""
    shortcut: bool
    distribution: Distribution

    @property
    def title(self) -> str:
        return PROPERTIES[self.name]


@dataclass(frozen=True)
class ShortcutAudit:
    shortcut: bool
    found: list[str]
    """The properties that are shortcuts alone, strongest first."""
    together: Estimate
    images: int
    properties: list[FileProperty]
    columns: list[ColumnAuc] = field(default_factory=list)
    """The user's own columns. `shortcut`, `found` and `together` are about file properties only."""
    found_columns: list[str] = field(default_factory=list)
    """The own columns that predict the label."""


def audit_properties(table: "pd.DataFrame") -> ShortcutAudit:
    """Audit a table of properties."""
    from core.curation.shortcuts.baseline import cross_validated

    alone, together = cross_validated(table)
    properties = [
        FileProperty(name, auc, is_shortcut(auc), distribution(table, name)) for name, auc in alone.items()
    ]
    properties.sort(key=lambda found: -((found.auc and found.auc.value) or 0))
    shortcuts = [found.name for found in properties if found.shortcut]
    return ShortcutAudit(
        bool(shortcuts) or is_shortcut(together), shortcuts, together, len(table), properties
    )


def audit_shortcuts(workspace: Workspace, selection: str | None = None) -> ShortcutAudit:
    """Audit the labelled pictures, or those of a selection, unless the stored result is current."""
    chosen = within(workspace, selection)

    def audit() -> ShortcutAudit:
        table = manifest_properties(workspace, *chosen)
        columns = column_aucs(workspace, table)
        found = [column.name for column in columns if is_shortcut(column.auc)]
        return replace(audit_properties(table), columns=columns, found_columns=found)

    return _stored(workspace, selection).update(audit)


def stored_shortcuts(workspace: Workspace) -> Stored[ShortcutAudit] | None:
    """The last audit of all labelled pictures."""
    return _stored(workspace, None).read()


def _stored(workspace: Workspace, selection: str | None) -> StoredResult[ShortcutAudit]:
    if selection is None:
        return StoredResult(workspace, ShortcutAudit, "shortcuts", [inputs.LABELLED, inputs.COLUMNS])
    return StoredResult(
        workspace,
        ShortcutAudit,
        f"shortcuts in {selection}",
        [inputs.LABELLED, inputs.COLUMNS, inputs.SELECTIONS],
    )


def audit_metadata(path: Path) -> ShortcutAudit:
    """Audit images that a table describes, without any of them."""
    from core.curation.shortcuts.metadata import metadata_properties

    return audit_properties(metadata_properties(path))


def metadata_baseline(workspace: Workspace) -> MetadataBaseline:
    """A function from picture ids to the AUC that file properties alone, trained on `train`, reach on them.

    That is the score which a detector must beat. It is None where a class is missing.
    """
    from core.curation.shortcuts.baseline import held_out

    table = manifest_properties(workspace, Image.split.is_not(None))
    train = table[table["split"] == "train"]
    return lambda pictures: held_out(train, table[table["id"].isin(pictures)])


def is_shortcut(auc: Estimate | None) -> bool:
    return auc is not None and auc.low > SHORTCUT_AUC
