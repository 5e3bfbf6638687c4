"""The parts of the report that describe the data and the model. They name no path of the user's machine."""

import json
import shlex
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import PurePosixPath

from sqlalchemy import select

from core.audits.evaluation.measure import is_external
from core.audits.labels import audit_labels
from core.curation.duplicates.clusters import duplicates
from core.curation.shortcuts.audit import ShortcutAudit
from core.curation.splits.plan import SplitSettings
from core.detectors.recipes import RECIPES
from core.manifest.database import reading
from core.manifest.summary import summary
from core.manifest.tables.images import LABELS, OK, Root
from core.models import bundles, registry
from core.reporting import shortcuts
from core.reporting.blocks import Block, Cell, Row, Table, Text
from core.reporting.budget import RAISED
from core.reporting.column_shortcuts import column_blocks
from core.wording import counted
from core.workspace import Workspace

MOST_ORIGINS = 20
LIMITS = (
    "A score supports a review; it proves nothing about one image.",
    "The figures hold for images like these. A new generator, camera or editing app can do far worse.",
    "Fake means fully generated. Partly edited photographs and video were not measured.",
    "The labels are taken as right. Wrong ones lower every score, and can hide real errors.",
    "Intervals (95%) allow for the number of images and for duplicates among them. They do not allow for "
    "the choice of generators and sources, nor for the variance between training runs.",
)


def data_card(workspace: Workspace) -> Iterator[Block]:
    counts = summary(workspace)
    usable, unlabelled = counts.count(status=OK), counts.count(status=OK, label=None)
    unusable = counts.count() - usable
    others = f" {counted(unusable, 'other file is', 'other files are')} unreadable or missing." * bool(
        unusable
    )
    yield Text(f"{counted(usable, 'usable image')}, {usable - unlabelled:,} labelled.{others}", "lead")
    splits = counts.by("split", "label")
    names = sorted(
        {split for split, _ in splits if split}, key=lambda name: (name != "train", name != "val", name)
    )
    tables = [
        Table(
            ["Split", *LABELS], [[name, *(f"{splits[name, label]:,}" for label in LABELS)] for name in names]
        )
    ]
    for facet, label in (("generator", "fake"), ("source", "real")):
        origins = counts.by(facet, status=OK, label=label).most_common()
        rows: list[list[Cell]] = [
            [name or "(not named)", f"{count:,}"] for name, count in origins[:MOST_ORIGINS]
        ]
        if rest := origins[MOST_ORIGINS:]:
            rows.append([counted(len(rest), "other"), f"{sum(count for _, count in rest):,}"])
        tables.append(Table([facet.capitalize(), label], rows))
    yield Row(tables)


def leaks_and_shortcuts(workspace: Workspace, model: str, audit: ShortcutAudit) -> Iterator[Block]:
    found = duplicates(workspace)
    yield Text(shortcuts.sentence(audit), "lead")
    if rows := [[t.title, t.auc.brief, "shortcut" * t.shortcut] for t in audit.properties if t.auc]:
        yield Table(["File property", "AUC alone", ""], rows)
    yield from column_blocks(audit)
    yield Text(found.sentence)
    if found.leaking:
        yield Text(
            f"Splits still share {counted(found.leaking, 'cluster')}. Run `fauxlens split` to repair this.",
            "warning",
        )
    for reason, count in summary(workspace).by("left_out", status=OK).items():
        if reason:
            yield Text(f"Left out of every split: {count:,} ({reason}).")
    yield Text(audit_labels(workspace, model).sentence)


def model_card(workspace: Workspace, model: str) -> Iterator[Block]:
    if is_external(workspace, model):
        yield Text(
            f"{model} is a table of another detector's scores. What it was trained on is not known.", "lead"
        )
        yield Text("If it was trained on any of these images, every figure here is too high.", "warning")
        return
    card = registry.card(workspace, model)
    facts = {
        "Recipe": card.recipe,
        "Settings": json.dumps(card.settings) if card.settings else "the recipe's defaults",
        "Made": f"{card.created_at:%Y-%m-%d %H:%M} UTC",
        "Trained on": _images(card.images.get("train"))
        + f" of the selection {card.selection}" * bool(card.selection),
        "Calibrated on": _images(card.images.get("val")),
        "Generators seen": ", ".join(name or "(not named)" for name in card.generators or [""]),
        "Real sources seen": ", ".join(name or "(not named)" for name in card.sources or [""]),
        "Threshold": f"{card.threshold:.4g} (policy {card.policy})"
        + RAISED * (card.policy_threshold is not None),
        "Short sides validated": "{} to {} px".format(*card.short_sides) if card.short_sides else "not known",
        "Notes": card.notes,
    }
    yield Table([model, ""], [[name, fact] for name, fact in facts.items() if fact])


def _images(count: int | None) -> str:
    return counted(count, "image") if count else "images that are not on record"


def reproduction(workspace: Workspace, model: str, label_version: int) -> Iterator[Block]:
    split = workspace.settings("split", SplitSettings)
    with reading(workspace) as connection:
        roots = [
            PurePosixPath(path).name for path in connection.scalars(select(Root.path).limit(MOST_ORIGINS))
        ]
    facts = {
        "Fauxlens": version("fauxlens"),
        "Folders ingested": ", ".join(roots),
        "Split settings": ", ".join(f"{name} = {json.dumps(value)}" for name, value in vars(split).items()),
        "Labels version": f"{label_version}" + " (no review yet)" * (not label_version),
    }
    if not is_external(workspace, model):
        card = registry.card(workspace, model)
        options = [f"--recipe {card.recipe} --seed {card.seed} --threshold {card.policy}"]
        options += [
            f"--set {shlex.quote(f'{key}={json.dumps(value)}')}" for key, value in card.settings.items()
        ]
        options += [f"--selection {shlex.quote(card.selection)}"] if card.selection else []
        if card.recipe in RECIPES and model != registry.STARTER:
            facts["Training"] = f"fauxlens train {' '.join(options)}"
        facts["Libraries"] = ", ".join(f"{name} {number}" for name, number in card.versions.items())
        facts["Exact images and labels"] = f"{bundles.IMAGES} in the model's folder, by SHA-256"
    facts["This report"] = f"fauxlens report --model {model}"
    yield Table(["What", ""], [list(fact) for fact in facts.items()])
