"""Whether the user's own columns predict the label."""

from collections.abc import Iterator

from core.curation.shortcuts.audit import ShortcutAudit
from core.reporting.blocks import Block, Table


def column_sentence(audit: ShortcutAudit) -> str:
    """Empty where no column was measured."""
    found = [
        f"{c.name} (AUC {c.auc.brief})" for c in audit.columns if c.auc and c.name in audit.found_columns
    ]
    if found:
        return (
            f"The label can be predicted from your column{'s' * (len(found) > 1)} {', '.join(found)}. "
            "No detector sees a column, but it can learn a shortcut if the images look different from "
            "one value to another."
        )
    measured = any(column.auc and not column.auc.too_few for column in audit.columns)
    return "None of your columns is shown to predict the label." * measured


def column_blocks(audit: ShortcutAudit) -> Iterator[Block]:
    if rows := [
        [c.name, c.auc.brief if c.auc else "–", "shortcut" if c.name in audit.found_columns else c.reason]
        for c in audit.columns
    ]:
        yield Table(["Your column", "AUC alone", ""], rows)
