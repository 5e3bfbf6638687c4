"""`relink`: follow a folder that has moved, keeping every id, split and decision."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select, update

from core.datasets.roots import enclosing, list_roots
from core.errors import FauxlensError, UsageError
from core.maintenance.check import file_fault
from core.manifest.database import reading, writing
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.storage.locations import absolute, is_absent, is_under
from core.workspace import Workspace

SAMPLE = 50  # a wrong folder fails at once, and the next ingest reads every file anyway


@dataclass(frozen=True)
class Relinked:
    roots: dict[str, str]
    """From the old path to the new."""
    sampled: int
    matched: int


def relink(workspace: Workspace, old: str | Path, new: str | Path) -> Relinked:
    """Point the roots at or under `old` to `new`, if most of a sample of their files is found there."""
    with workspace.lock():
        roots = list_roots(workspace)
        # As typed comes first: the old place may now be a link to the new, or a path of another system.
        spellings = (str(old).replace("\\", "/").rstrip("/"), Path(old).absolute().as_posix(), absolute(old))
        source = next((s for s in spellings if s and any(is_under(root, s) for root in roots)), None)
        if source is None:
            raise UsageError(f"No root is at or under {old}. The roots are: {', '.join(roots)}.")
        target = absolute(new)

        def moved(path: str) -> str:
            return target + path[len(source) :] if is_under(path, source) else path

        moves = {root: moved(root) for root in roots if is_under(root, source)}
        others = {root: options for root, options in roots.items() if root not in moves}
        for path in moves.values():
            if path in others or enclosing(others, path) or any(is_under(other, path) for other in others):
                raise FauxlensError(
                    f"{path} overlaps another root. Run `fauxlens ingest {source} --retire`, then "
                    f"`fauxlens ingest {target}`: decisions and splits follow the pictures."
                )
        sample = files(IMAGE_PATH, Content.sha256)
        sample = sample.where(Root.path.in_(moves), Image.status == OK).order_by(func.random()).limit(SAMPLE)
        with reading(workspace) as connection:
            sampled = connection.execute(sample).all()
        faults = [fault for path, sha256 in sampled if (fault := file_fault((moved(path), sha256)))]
        if is_absent(target) or 2 * len(faults) > len(sampled):
            found = (
                f" ({len(faults)} of {len(sampled)} sampled differ, such as {faults[0]})" if faults else ""
            )
            raise FauxlensError(f"{target} does not hold the files of {source}{found}. Nothing was changed.")
        with writing(workspace) as connection:
            for root, options in roots.items():
                values = options.given() | ({"labels": moved(options.labels)} if options.labels else {})
                connection.execute(
                    update(Root).where(Root.path == root).values(path=moved(root), options=values)
                )
            for scope in connection.scalars(select(Image.pair_scope).distinct()).all():
                if scope and moved(scope) != scope:
                    connection.execute(
                        update(Image).filter_by(pair_scope=scope).values(pair_scope=moved(scope))
                    )
    return Relinked(moves, len(sampled), len(sampled) - len(faults))
