"""The one store of results. Each is kept with a fingerprint of its inputs, and reading never writes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, Connection, and_, delete, insert, select

from core.manifest.database import reading, writing
from core.manifest.inputs import digest, fingerprint
from core.manifest.tables.audits import Audit
from core.manifest.tables.models import model_id
from core.workspace import Workspace

T = TypeVar("T")
_RELEASE = version("fauxlens")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Stored(Generic[T]):
    value: T
    current: bool
    """False once anything that it was computed from has changed."""


@dataclass(frozen=True)
class StoredResult(Generic[T]):
    """The place of one result in the store, and what that result is computed from."""

    workspace: Workspace
    shape: type[T]
    """A dataclass. A stored value of another shape counts as none."""
    kind: str
    inputs: Sequence[str]
    """Names from `core.manifest.inputs`."""
    models: Sequence[str] = ()
    """Their scores and thresholds are inputs too. The result belongs to the first, and is deleted with it."""
    settings: object = None
    """Plain values from outside the manifest that it depends on."""

    def read(self) -> Stored[T] | None:
        with reading(self.workspace) as connection:
            row = connection.execute(select(Audit.result, Audit.inputs).where(self._row)).first()
            if row is None:
                return None
            current = row.inputs == self._fingerprint(connection)
        try:
            return Stored(_adapter(self.shape).validate_python(row.result), current)
        except ValidationError:
            return None

    def update(self, compute: Callable[[], T]) -> T:
        """The stored value if it is current, and otherwise a new one."""
        stored = self.read()
        return stored.value if stored and stored.current else self.replace(compute)

    def replace(self, compute: Callable[[], T]) -> T:
        """Compute and store a value. It is out of date at once if an input changes meanwhile."""
        with reading(self.workspace) as connection:
            inputs = self._fingerprint(connection)
        value: Any = compute()
        row = {"kind": self.kind, "model_id": self._owner, "inputs": inputs, "result": asdict(value)}
        with writing(self.workspace) as connection:
            connection.execute(delete(Audit).where(self._row))
            connection.execute(insert(Audit).values(row))
        result: T = value
        return result

    def _fingerprint(self, connection: Connection) -> str:
        return digest(_RELEASE, fingerprint(connection, self.inputs, self.models), self.settings)

    @property
    def _owner(self) -> Any:
        return model_id(self.models[0]) if self.models else None

    @property
    def _row(self) -> ColumnElement[bool]:
        return and_(Audit.kind == self.kind, Audit.model_id == self._owner)


def kinds(workspace: Workspace, prefix: str) -> list[str]:
    """The kinds of stored result that begin with `prefix`, newest first."""
    query = select(Audit.kind).where(Audit.kind.startswith(prefix)).order_by(Audit.id.desc())
    with reading(workspace) as connection:
        return list(connection.scalars(query))


def workspace_fingerprint(workspace: Workspace) -> str:
    """Changes when any input of any result does."""
    with reading(workspace) as connection:
        return fingerprint(connection, None)
