"""`prune`: keep caches, challengers, backups and job logs from growing without end."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from core.errors import UsageError
from core.features import cache
from core.maintenance.backups import list_backups
from core.manifest.copies import expire_copies
from core.manifest.database import reading
from core.manifest.tables.models import ModelRow
from core.manifest.tables.runs import Promotion, Run
from core.models.deletion import ChampionError, delete_model
from core.models.promotion import BUDGET, predecessor
from core.workspace import Workspace

JOBS = 20
DRAFT_SECONDS = 24 * 3600  # nothing that is still being written is this old


@dataclass(frozen=True)
class PruneSettings:
    """The `[prune]` settings."""

    cache_gb: float = 20.0
    models: int = 10
    backups: int = 7

    def __post_init__(self) -> None:
        if not (0 <= self.cache_gb < 1e9 and self.models >= 1 and self.backups >= 1):
            raise UsageError(
                "Pruning needs `cache_gb` of 0 or more, and `models` and `backups` of 1 or more."
            )


@dataclass(frozen=True)
class Pruned:
    cache_bytes: int
    models: list[str]
    backups: list[Path]
    copies: int
    """Copies of reviewed images that `[retention]` no longer allows."""

    @property
    def sentence(self) -> str:
        parts = [f"{self.cache_bytes / 1e6:,.1f} MB of cache"] if self.cache_bytes else []
        parts += [f"model {name}" for name in self.models] + [f"backup {path.name}" for path in self.backups]
        parts += [f"copies of reviewed images ({self.copies:,})"] if self.copies else []
        return f"Pruned: {', '.join(parts)}." if parts else "Nothing to prune."


def prune(
    workspace: Workspace, keep: PruneSettings | None = None, *, any_model: bool = False, dry_run: bool = False
) -> Pruned:
    """Only `retrain`'s models expire, unless `any_model`; the champion and the one before never do."""
    keep = keep or workspace.settings("prune", PruneSettings)
    with workspace.lock():
        models = _expired(workspace, keep.models, any_model)
        backups = list_backups(workspace)[: -keep.backups]
        before, cap = _size(workspace.cache_dir), int(keep.cache_gb * 1e9)
        copies = expire_copies(workspace, dry_run=dry_run)
        if dry_run:
            return Pruned(max(0, before - cap), models, backups, copies)
        for name in models:
            with suppress(ChampionError):  # promoted a moment ago
                delete_model(workspace, name)
        for path in (*backups, *sorted(workspace.jobs_dir.glob("[0-9]*"))[:-JOBS], *_drafts(workspace)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if before <= cap:
            return Pruned(0, models, backups, copies)
        _trim_cache(workspace.cache_dir, cap)
        return Pruned(max(0, before - _size(workspace.cache_dir)), models, backups, copies)


def _expired(workspace: Workspace, keep: int, any_model: bool) -> list[str]:
    query = select(ModelRow.name, ModelRow.is_champion).order_by(ModelRow.id.desc())
    if not any_model:
        challengers = select(Run.model_id).filter_by(command="retrain")
        new_thresholds = select(Promotion.model_id).filter_by(cause=BUDGET)
        query = query.where(ModelRow.id.in_(challengers) | ModelRow.id.in_(new_thresholds))
    with reading(workspace) as connection:
        rows = [row for row in connection.execute(query) if (workspace.models_dir / row.name).is_dir()]
    spared = predecessor(workspace)
    return [row.name for row in rows[keep:] if not row.is_champion and row.name != spared]


def _drafts(workspace: Workspace) -> list[Path]:
    """What killed commands were in the middle of writing."""
    folders = (workspace.models_dir, workspace.backups_dir)
    drafts = [draft.parent for folder in folders for draft in folder.glob(".*/draft")]
    drafts += workspace.backups_dir.glob(".*.before-migration-*")
    return [draft for draft in drafts if time.time() - draft.stat().st_mtime > DRAFT_SECONDS]


def _trim_cache(folder: Path, cap: int) -> None:
    """Other files go first, the oldest leading, since features cost the most to compute again."""
    others = [path for path in _files(folder) if not path.name.startswith(cache.FILE_NAME)]
    excess = _size(folder) - cap
    for path in sorted(others, key=lambda path: path.stat().st_mtime):
        if excess > 0:
            excess -= path.stat().st_size
            path.unlink()
    if excess > 0:
        cache.trim(folder, cap)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in _files(folder))
