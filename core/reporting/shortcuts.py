"""Whether file properties predict the label, before and after matching."""

from core.curation.matching.match import Match
from core.curation.shortcuts.audit import ShortcutAudit, is_shortcut
from core.curation.shortcuts.distributions import OTHER, HistogramBin
from core.curation.shortcuts.properties import PROPERTIES
from core.manifest.attributes import NONE
from core.manifest.filters import ImageFilter
from core.reporting.blocks import KeyFigures, key_figure
from core.reporting.column_shortcuts import column_sentence
from core.stats.estimate import Estimate
from core.wording import counted


def sentence(audit: ShortcutAudit) -> str:
    return f"{_file_sentence(audit)} {column_sentence(audit)}".strip()


def key_figures(audit: ShortcutAudit) -> KeyFigures:
    """All file properties together, then the two that predict the label best."""
    strongest = sorted(audit.properties, key=lambda prop: -((prop.auc and prop.auc.value) or 0))[:2]
    alone = (key_figure(f"AUC of {prop.title} alone", prop.auc) for prop in strongest if prop.auc)
    return KeyFigures([key_figure("AUC of all file properties", audit.together), *alone])


def _file_sentence(audit: ShortcutAudit) -> str:
    together = audit.together
    if audit.shortcut:
        causes = ", ".join(PROPERTIES[name] for name in audit.found) or "the combination of all properties"
        return (
            f"The label can be predicted without seeing the picture: file properties alone reach AUC "
            f"{together}. The shortcut is in: {causes}."
        )
    if together.too_few:
        return f"Too few labelled images of each class to look for shortcuts (n = {together.count:,})."
    return f"No shortcut was found in the files: their properties reach AUC {together}, and 0.5 is chance."


def match_sentence(match: Match) -> str:
    paired = sum(origin.kept - origin.held_out for origin in match.origins)
    held, total = sum(o.held_out for o in match.origins), sum(o.available for o in match.origins)
    generators = [
        o.kept > o.held_out for o in match.origins if o.label == "fake" and o.available > o.held_out
    ]
    kept = (
        f"Matching keeps {paired:,} of {counted(total, 'image')}, half of them real, from "
        f"{sum(generators)} of {counted(len(generators), 'generator')}"
        + f", and {counted(held, 'that is', 'that are')} held out"
        * bool(held)
    )
    if match.rule is None:
        return f"{kept}."
    limits = f"sides of {match.settings.min_side} to {match.settings.max_side} px"
    sizes = {"same": "the same size", "similar": "a similar size", "within limits": limits}[match.rule.sizes]
    if match.rule.same_format:
        return f"{kept}. Each fake has a real with {sizes}, the same format and the same JPEG quality."
    quality = match.rule.lossless_quality
    lossless = f"; lossless files count as quality {quality}" * bool(quality)
    why = ", because too few images would remain" * (match.settings.format == "auto")
    return (
        f"{kept}. Each fake has a real with {sizes} and the same JPEG quality{lossless}. "
        f"Formats are not matched{why}."
    )


def match_outcome(match: Match) -> str:
    remains = (
        " Matching only chooses files, so such differences can stay. Training narrows them: it gives "
        "lossless files a JPEG pass and both classes one geometry, and shows a detector pixels only. "
        "After training, `fauxlens audit formats` shows whether that worked on these images."
    )
    return f"After matching: {sentence(match.after)}" + remains * match.after.shortcut


def side_by_side(*audits: ShortcutAudit) -> list[list[str]]:
    """Rows for a table: each file property, then its AUC in each audit."""

    def cell(auc: Estimate | None) -> str:
        return "the same in all" if auc is None else auc.brief + " shortcut" * is_shortcut(auc)

    aucs = [{found.name: found.auc for found in audit.properties} for audit in audits]
    rows = [[PROPERTIES[name], *(cell(auc[name]) for auc in aucs)] for name in aucs[0]]
    return [["all together", *(cell(audit.together) for audit in audits)], *rows]


def bin_filter(column: str, bin: HistogramBin, label: str) -> ImageFilter:
    """The images behind one bar of a distribution. The rare values of `other` give the whole class."""
    name = {"jpeg_quality": "quality"}.get(column, column)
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
