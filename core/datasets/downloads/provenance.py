"""A download's folder, and its `provenance.json`: each file's address, time and SHA-256."""

import hashlib
import re
import shutil
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from core.datasets.downloads.sources import Place
from core.errors import FauxlensError
from core.parallel import parallel_map
from core.storage.files import file_sha256
from core.workspace import replacing

FILE_NAME = "provenance.json"
_UNSAFE = re.compile(r"[^\w.() +-]|^[. ]|[. ]$")  # names come from a server, and must work on any system


class Fetched(BaseModel):
    address: str
    time: str
    bytes: int
    sha256: str
    damaged: bool = False
    """Found changed by a check, so the next download replaces it."""


class DownloadRecord(BaseModel):
    name: str
    title: str = ""
    terms: str = ""
    sources: dict[str, str] = Field(default_factory=dict)
    """The files on the server, by address, with their published checksums."""
    files: dict[str, Fetched] = Field(default_factory=dict)
    """By path within the folder."""


class Folder:
    """Adds files to a download's folder, from any thread, and keeps their record."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.scratch, self._lock = path, path / ".partial", threading.Lock()
        self.record = DownloadRecord(name=name)
        if (file := path / FILE_NAME).exists():
            try:
                self.record = DownloadRecord.model_validate_json(file.read_bytes())
            except ValidationError:
                raise FauxlensError(f"{file} is not a download's record; choose another folder.") from None
        elif path.exists() and any(not other.name.startswith(".") for other in path.iterdir()):
            raise FauxlensError(f"{path} holds other files; choose an empty or new folder with --to.")
        if self.record.name != name:
            raise FauxlensError(f"{path} holds {self.record.name}; choose another folder with --to.")
        if any(Path(name).anchor or ".." in Path(name).parts for name in self.record.files):
            raise FauxlensError(f"{file} names a file outside its folder; choose another folder.")
        self.names = {fetched.address: name for name, fetched in self.record.files.items()}
        """Paths within the folder, by address."""
        self._taken = {name.casefold() for name in self.record.files}

    def has(self, address: str) -> bool:
        """Whether this was fetched before and is still here. Only `verify` reads the bytes."""
        if (name := self.names.get(address)) is None:
            return False
        file, fetched = self.path / name, self.record.files[name]
        return not fetched.damaged and file.is_file() and file.stat().st_size == fetched.bytes

    def add_image(self, address: str, name: str, place: Place, data: bytes) -> None:
        draft = self.scratch / f"image-{threading.get_ident()}"
        draft.write_bytes(data)
        self.add(
            address, (place.split, place.label, place.origin, name), draft, hashlib.sha256(data).hexdigest()
        )

    def add(self, address: str, parts: Iterable[str], draft: Path, sha256: str) -> None:
        """Move a finished file into place. Two with one name are both kept."""
        name = "/".join(_UNSAFE.sub("_", part[-150:]) for part in parts if part)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        fetched = Fetched(address=address, time=time, bytes=draft.stat().st_size, sha256=sha256)
        with self._lock:
            if name.casefold() in self._taken:
                stem, _, suffix = name.rpartition(".")
                name = f"{stem}-{hashlib.sha256(address.encode()).hexdigest()[:10]}.{suffix}"
            name = self.names.setdefault(address, name)
            self._taken.add(name.casefold())
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft, self.path / name)
            self.record.files[name] = fetched

    def save(self) -> None:
        with self._lock:
            text = self.record.model_dump_json(indent=1, exclude_defaults=True)
        with replacing(self.path / FILE_NAME) as draft:
            draft.write_bytes(text.encode())

    def check(self) -> list[str]:
        """Hash every file again. Returns those that are missing or changed, and marks them so."""
        files = self.record.files
        paths = (self.path / name for name in files)
        digests = parallel_map(
            _sha256_if_present,
            paths,
            "Checking files",
            total=len(files),
            local="threads",
            chunk=64,
            cluster=False,
        )
        for fetched, digest in zip(files.values(), digests, strict=True):
            fetched.damaged = digest != fetched.sha256
        self.save()
        return sorted(name for name, fetched in files.items() if fetched.damaged)


def _sha256_if_present(path: Path) -> str:
    return file_sha256(path) if path.is_file() else ""
