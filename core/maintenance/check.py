"""`check`: is the manifest sound, are its files and models what it says, and does anything leak?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import func, select

from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import read_unchanged
from core.maintenance import invariants
from core.manifest import pictures
from core.manifest.database import pages, reading
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import IMAGE_PATH, MISSING, OK, Content, Image, Picture
from core.manifest.tables.models import ModelRow
from core.parallel import parallel_map
from core.workspace import Workspace

EXAMPLES = 10
PAGE = 5000


@dataclass
class Part:
    """One thing that was checked."""

    name: str
    remedy: str
    checked: int = 0
    faults: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, fault: str | None) -> None:
        self.checked += 1
        if fault:
            self.faults += 1
            self.examples += [fault] * (self.faults <= EXAMPLES)


@dataclass(frozen=True)
class Checked:
    ok: bool
    parts: list[Part]
    known_missing: int = 0
    """Files that ingest has recorded as gone. They are in no split or queue, so they are no fault."""


def check(workspace: Workspace, *, files: bool = True) -> Checked:
    """Change nothing. With `files`, every image is read and compared with its SHA-256."""
    if (manifest := _manifest(workspace)).faults:
        return Checked(False, [manifest])
    parts = [manifest, *([_files(workspace)] if files else []), _bundles(workspace), *_invariants(workspace)]
    with reading(workspace) as connection:
        missing = connection.execute(select(func.count()).where(Image.status == MISSING)).scalar_one()
    return Checked(not any(part.faults for part in parts), parts, missing)


def file_fault(file: tuple[str, str]) -> str | None:
    """What is wrong with the file at a path, given the SHA-256 that it should have."""
    path, sha256 = file
    try:
        read_unchanged(path, sha256)
    except UnreadableImageError as error:
        return f"{path}: {error}"
    return None


def _manifest(workspace: Workspace) -> Part:
    part = Part("manifest", "Restore a backup.")
    with reading(workspace) as connection:
        for (line,) in connection.exec_driver_sql("PRAGMA integrity_check"):
            part.add(None if line == "ok" else line)
        for table, row, parent, _ in connection.exec_driver_sql("PRAGMA foreign_key_check"):
            part.add(f"row {row} of {table} refers to a row of {parent} that is not there")
    return part


def _files(workspace: Workspace) -> Part:
    part = Part("files", "Run `fauxlens ingest` to record this, or `fauxlens relink` if a folder has moved.")
    with reading(workspace) as connection:
        total = connection.scalar(select(func.count()).where(Image.status == OK))
    work = parallel_map(
        file_fault,
        _usable(workspace),
        "Checking files",
        total=total,
        local="threads",
        chunk=50,
        reads=lambda file: file[:1],
    )
    for fault in work:
        part.add(fault)
    return part


def _usable(workspace: Workspace) -> Iterator[tuple[str, str]]:
    query = pictures.files(Image.id, IMAGE_PATH, Content.sha256).where(Image.status == OK)
    for rows in pages(workspace, query, Image.id, PAGE):
        yield from ((row.path, row.sha256) for row in rows)


def _bundles(workspace: Workspace) -> Part:
    from core.models import bundles, registry

    part = Part("models", "Copy its folder from a backup, or choose another with `fauxlens models rollback`.")
    with reading(workspace) as connection:
        names = [row.name for row in connection.execute(select(ModelRow.name, ModelRow.card)) if row.card]
    for name in names:
        try:
            bundles.read_parts(registry.folder(workspace, name))
            part.add(None)
        except FauxlensError as error:
            part.add(str(error))
    return part


def _invariants(workspace: Workspace) -> Iterator[Part]:
    repair, restore = "Run `fauxlens split`, which repairs leaks.", "Restore a backup."
    checks = (
        (
            "groups",
            invariants.groups_across_splits,
            select(Image.group_id).where(Image.split.is_not(None)),
            repair,
        ),
        (
            "splits",
            invariants.moves_towards_training,
            select(Picture.id).where(Picture.split.is_not(None)),
            repair,
        ),
        ("decisions", invariants.misplaced_decisions, select(Decision.id), restore),
        ("evaluation sets", invariants.measured_on_training, select(ModelRow.id), restore),
    )
    with reading(workspace) as connection:
        for name, faults, subjects, remedy in checks:
            part = Part(name, remedy)
            for fault in faults(connection):
                part.add(fault)
            part.checked = connection.execute(
                select(func.count()).select_from(subjects.distinct().subquery())
            ).scalar_one()
            yield part
