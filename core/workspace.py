"""A workspace: the folder that holds a manifest, its caches, its models and its settings."""

import dataclasses
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

from core.errors import BusyError, FauxlensError

WORKSPACE_VARIABLE = "FAUXLENS_WORKSPACE"
SECTIONS = (
    *("budget", "look_alikes", "monitor", "prune", "retention", "review"),
    *("selection-*", "split", "steps", "team"),
)
"""The sections of `fauxlens.toml`. No other can be read or written, so this list is always whole."""
S = TypeVar("S")


@dataclasses.dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def current(cls) -> "Workspace":
        """The folder that the environment names, else the current one. It need not hold a manifest."""
        return cls(Path(os.environ.get(WORKSPACE_VARIABLE) or ".").expanduser().resolve())

    @classmethod
    def demo(cls) -> "Workspace":
        """The demo's own workspace, in the user's cache folder so that it never mixes with their data."""
        return cls((user_cache_dir() / "demo").resolve())

    @property
    def data_dir(self) -> Path:
        return self.root / "data"

    @property
    def manifest_path(self) -> Path:
        return self.data_dir / "manifest.db"

    @property
    def cache_dir(self) -> Path:
        return self.data_dir / "cache"

    @property
    def backups_dir(self) -> Path:
        return self.data_dir / "backups"

    @property
    def jobs_dir(self) -> Path:
        return self.data_dir / "jobs"

    @property
    def copies_dir(self) -> Path:
        """Copies of reviewed images from rotating roots."""
        return self.data_dir / "reviewed"

    @property
    def tables_dir(self) -> Path:
        """Label tables that were given as DataFrames."""
        return self.data_dir / "tables"

    @property
    def models_dir(self) -> Path:
        return self.root / "models"

    @property
    def settings_path(self) -> Path:
        return self.root / "fauxlens.toml"

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def require(self) -> "Workspace":
        """This workspace, or an error that names where none was found."""
        if not self.exists():
            raise FauxlensError(
                f"No workspace at {self.root}. Add images with `fauxlens ingest FOLDER`, "
                "or name another workspace with `fauxlens --workspace DIR`."
            )
        return self

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other steps out of the workspace, or fail at once. Re-entrant; reviewers never need it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.require().data_dir / "steps.lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise BusyError(f"Another command is working in {self.root}; try again when it ends.") from None
        try:
            yield
        finally:
            lock.release()

    def settings(self, section: str, shape: type[S]) -> S:
        """One section of `fauxlens.toml`, checked against the dataclass that holds its defaults."""
        values = self._read_settings(section).get(section)
        if values is None:
            return shape()
        from pydantic import TypeAdapter, ValidationError

        where = f"{self.settings_path}, [{section}]"
        try:
            checked = TypeAdapter(shape).validate_python(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise FauxlensError(f"{where} {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
        if unknown := sorted(values.keys() - vars(checked).keys()):
            raise FauxlensError(f"{where} has no setting {unknown[0]!r}; it has {', '.join(vars(checked))}.")
        return checked

    def save_settings(self, section: str, values: dict[str, Any]) -> None:
        """Set keys of one section, keeping the file's comments and other keys."""
        import tomlkit

        self._read_settings(section)
        document = tomlkit.parse(self._settings_text())
        document.setdefault(section, {}).update(values)
        with replacing(self.settings_path) as draft:
            draft.write_bytes(tomlkit.dumps(document).encode())

    def _settings_text(self) -> str:
        return self.settings_path.read_text("utf-8-sig") if self.settings_path.exists() else ""

    def _read_settings(self, wanted: str) -> dict[str, Any]:
        if not _is_section(wanted):
            raise LookupError(f"Add {wanted!r} to SECTIONS in {__name__}.")
        try:
            sections = tomllib.loads(self._settings_text())
        except ValueError as error:
            raise FauxlensError(f"{self.settings_path} is not valid UTF-8 TOML: {error}") from None
        for name, values in sections.items():
            if not _is_section(name):
                fault = (
                    f"an unknown section [{name}]" if isinstance(values, dict) else f"{name} in no section"
                )
                known = ", ".join(f"[{section.replace('*', 'NAME')}]" for section in SECTIONS)
                raise FauxlensError(f"{self.settings_path} has {fault}. The sections are {known}.")
        return sections


def user_cache_dir() -> Path:
    """What all of a user's workspaces share: the demo, and what is made from the backbones' weights."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fauxlens"


def _is_section(name: str) -> bool:
    return any(fnmatchcase(name, section) for section in SECTIONS)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.{path.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
