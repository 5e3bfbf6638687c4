"""The shortcut audit: can the label be guessed without looking at the picture?"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from core.curation.selections import within
from core.curation.shortcuts.distributions import OTHER, Distribution, HistogramBin, distribution
from core.curation.shortcuts.properties import TRAITS, manifest_traits, traits_digest
from core.manifest.audits import load_audit, save_audit
from core.manifest.filters import NONE, ImageFilter
from core.manifest.tables.images import Image
from core.stats.estimate import Estimate
from core.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

# A shortcut's whole interval lies above this. The margin over 0.5 covers ten tries at one question, and
# keeps a large set from reporting differences too slight to matter.
SHORTCUT_AUC = 0.57


@dataclass(frozen=True)
class Trait:
    name: str
    auc: Estimate | None
    """None where every image has the same value."""
    shortcut: bool
    distribution: Distribution

    @property
    def title(self) -> str:
        return TRAITS[self.name]


@dataclass(frozen=True)
class ShortcutAudit:
    sentence: str
    shortcut: bool
    found: list[str]
    """The traits that are shortcuts alone, strongest first."""
    together: Estimate
    images: int
    traits: list[Trait]


def audit_traits(table: "pd.DataFrame") -> ShortcutAudit:
    """Audit a table of traits."""
    from core.curation.shortcuts.baseline import cross_validated

    alone, together = cross_validated(table)
    traits = [Trait(name, auc, _tells(auc), distribution(table, name)) for name, auc in alone.items()]
    traits.sort(key=lambda trait: -((trait.auc and trait.auc.value) or 0))
    found = [trait for trait in traits if trait.shortcut]
    shortcut = bool(found) or _tells(together)
    if shortcut:
        culprits = ", ".join(trait.title for trait in found) or "no one trait, but their combination"
        sentence = (
            f"The label can be guessed without seeing the picture: file traits alone reach AUC {together}. "
            f"What gives it away: {culprits}."
        )
    elif together.too_few:
        sentence = f"Too few labelled images of each class to look for shortcuts (n = {together.count:,})."
    else:
        sentence = f"No shortcut was found: file traits alone reach AUC {together}, and 0.5 is chance."
    return ShortcutAudit(sentence, shortcut, [trait.name for trait in found], together, len(table), traits)


def audit_shortcuts(workspace: Workspace, selection: str | None = None) -> ShortcutAudit:
    """Audit the labelled images, or those of a selection. The result is kept until they change."""
    chosen = within(workspace, selection)
    kind, inputs = _kind(selection), traits_digest(workspace, *chosen)
    if stored := load_audit(workspace, kind, inputs=inputs):
        return TypeAdapter(ShortcutAudit).validate_python(stored)
    audit = audit_traits(manifest_traits(workspace, *chosen))
    save_audit(workspace, kind, None, inputs, asdict(audit))
    return audit


def audit_metadata(path: Path) -> ShortcutAudit:
    """Audit images that a table describes, without any of them."""
    from core.curation.shortcuts.metadata import metadata_traits

    return audit_traits(metadata_traits(path))


def stored_audit(workspace: Workspace, *, current: bool = False) -> ShortcutAudit | None:
    """The last audit of all labelled images; with `current`, only if they have not changed since."""
    stored = load_audit(workspace, _kind(None), inputs=traits_digest(workspace) if current else None)
    return TypeAdapter(ShortcutAudit).validate_python(stored) if stored else None


def shortcut_baseline(workspace: Workspace, split: str = "test") -> Estimate | None:
    """The AUC that traits alone, fitted on `train`, reach on a split: the score that a detector must beat.

    A held-out generator is measured against the reals of `test`. None where a class is missing.
    """
    splits = Image.split.in_(["train", "test", split])
    kind, inputs = f"shortcut baseline on {split}", traits_digest(workspace, splits)
    if (stored := load_audit(workspace, kind, inputs=inputs)) is None:
        from core.curation.shortcuts.baseline import held_out

        table = manifest_traits(workspace, splits)
        asked = table["split"] == split
        if asked.any() and table["fake"][asked].all():
            asked |= (table["split"] == "test") & ~table["fake"]
        auc = held_out(table[table["split"] == "train"], table[asked])
        stored = {"auc": auc and asdict(auc)}
        save_audit(workspace, kind, None, inputs, stored)
    return Estimate(**stored["auc"]) if stored["auc"] else None


def side_by_side(*audits: ShortcutAudit) -> list[list[str]]:
    """Rows for a table: each trait, then its AUC in each audit."""

    def cell(auc: Estimate | None) -> str:
        return "the same in all" if auc is None else auc.brief + " shortcut" * _tells(auc)

    aucs = [{trait.name: trait.auc for trait in audit.traits} for audit in audits]
    rows = [[TRAITS[name], *(cell(auc[name]) for auc in aucs)] for name in aucs[0]]
    return [["all together", *(cell(audit.together) for audit in audits)], *rows]


def bin_filter(trait: str, bin: HistogramBin, label: str) -> ImageFilter:
    """The images behind one bar of a distribution. The rare values of `other` give the whole class."""
    name = {"jpeg_quality": "quality"}.get(trait, trait)
    conditions: dict[str, object] = {"label": label, "left_out": NONE}
    if bin.low is not None:
        for end, bound in (("min", bin.low), ("max", bin.high)):
            conditions[f"{end}_{name}"] = int(bound) if bound is not None and bound.is_integer() else bound
    elif bin.value is not None:
        conditions[name] = {"True": 1, "False": 0}.get(bin.value, bin.value)
    elif bin.name != OTHER:
        conditions["jpeg_tables" if name == "quality" else name] = NONE
    return ImageFilter.from_params(
        {key: str(value) for key, value in conditions.items() if value is not None}
    )


def _tells(auc: Estimate | None) -> bool:
    return auc is not None and auc.low > SHORTCUT_AUC


def _kind(selection: str | None) -> str:
    return "shortcuts" if selection is None else f"shortcuts in {selection}"
