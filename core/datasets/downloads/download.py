"""Download a public set into a folder that `fauxlens run` then reads, or check one."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from filelock import FileLock, Timeout

from core.datasets.downloads.catalogue import PublicSet, Request, public_set
from core.datasets.downloads.provenance import FILE_NAME, Folder
from core.datasets.downloads.sources import Item, Source
from core.datasets.downloads.transfer import (
    BadFileError,
    DownloadSession,
    Remote,
    require_space,
    size_in_words,
)
from core.datasets.roots import add_root
from core.datasets.scan import IMAGE_SUFFIXES
from core.datasets.tables import read_table
from core.errors import BusyError, FauxlensError, UsageError
from core.progress import progress, say
from core.storage.files import file_sha256
from core.wording import counted
from core.workspace import Workspace

CONNECTIONS = 6  # what a browser opens to one host
SAVE_SECONDS = 20  # the most work that a kill loses


@dataclass(frozen=True)
class Downloaded:
    name: str
    path: Path
    """The folder, or the file where the set is a table."""
    real: int
    fake: int
    fetched: int
    """Files fetched by this run; the rest were there already."""
    bytes_moved: int
    problems: list[str]
    sentences: list[str]


@dataclass(frozen=True)
class Verified:
    name: str
    path: Path
    files: int
    damaged: list[str]
    sentences: list[str]


def download(
    workspace: Workspace,
    name: str,
    *,
    limit: int | None = None,
    table: Path | None = None,
    to: Path | None = None,
) -> Downloaded:
    """Fetch what the folder lacks, and register it with the set's role. Safe to interrupt and run again."""
    entry = public_set(name)
    if limit is not None and (limit < 2 or not entry.images):
        raise UsageError("--limit must be 2 or more." if entry.images else f"{name} takes no --limit.")
    rows = _rows(name, entry, table)
    with _holding(_path(workspace, name, to), name) as folder:
        say(f"{entry.title}. Size: {entry.size}. Terms: {entry.terms}.")
        folder.record.title, folder.record.terms = entry.title, entry.terms
        folder.scratch.mkdir(exist_ok=True)
        session = DownloadSession(folder.scratch)
        with session.client:
            request = Request(session, workspace.cache_dir / "downloads", rows)
            contents = entry.contents(request)
            if isinstance(contents, Remote):
                result = _table(folder, contents)
            else:
                result = _images(folder, entry, request, contents, limit)
        shutil.rmtree(folder.scratch)
    if result.real + result.fake:
        add_root(workspace, folder.path, entry.options)
    return result


def verify(workspace: Workspace, name: str, *, to: Path | None = None) -> Verified:
    """Compare every file with the SHA-256 it had when it was fetched. Needs no network."""
    public_set(name)
    if not Folder(path := _path(workspace, name, to), name).record.files:
        raise FauxlensError(f"Nothing has been downloaded to {path}.")
    with _holding(path, name) as folder:
        damaged, count = folder.check(), len(folder.record.files)
    sentences = [f"Every file in {path} is as it was fetched ({count:,} checked)."]
    if damaged:
        sentences = [
            f"Missing or changed in {path}: {len(damaged):,} of {counted(count, 'file')}.",
            *_few(damaged),
        ]
        sentences.append("Run the download again to replace them.")
    return Verified(name, path, count, damaged, sentences)


def balanced(items: Iterable[Item], limit: int) -> list[Item]:
    """At most `limit` items, as many real as fake where there are both."""
    by_label = defaultdict(list)
    for item in sorted(items, key=lambda item: (item.rank, item.address)):
        by_label[item.place.label].append(item)
    each = min(limit // len(by_label), *map(len, by_label.values()))
    return [item for queue in by_label.values() for item in queue[:each]]


def default_folder(workspace: Workspace, name: str) -> Path:
    return workspace.data_dir / "downloads" / name


def _path(workspace: Workspace, name: str, to: Path | None) -> Path:
    return to.expanduser().resolve() if to else default_folder(workspace, name)


def _rows(name: str, entry: PublicSet, table: Path | None) -> list[str]:
    if bool(table) != bool(entry.table):
        raise UsageError(
            f"{name} needs --table: {entry.table}." if entry.table else f"{name} takes no --table."
        )
    if not table:
        return []
    if not (rows := [row.cells[entry.column] for row in read_table(table, {entry.column: ()}).records()]):
        raise FauxlensError(f"{table} lists no images.")
    return rows


@contextmanager
def _holding(path: Path, name: str) -> Iterator[Folder]:
    """One download at a time in a folder. The workspace stays free for other steps."""
    if not (path / FILE_NAME).exists():
        Folder(path, name).save()  # refuses a folder that holds anything else
    try:
        with FileLock(path / ".lock", blocking=False):
            folder = Folder(path, name)
            try:
                yield folder
            finally:
                folder.save()
    except Timeout:
        raise BusyError(f"Another download is working in {path}.") from None


def _table(folder: Folder, remote: Remote) -> Downloaded:
    folder.record.sources[remote.address] = remote.checksum
    if needed := not folder.has(remote.address):
        remote.measure()
        draft = remote.whole("Downloading, MB")
        folder.add(remote.address, ["metadata.csv"], draft, file_sha256(draft))
    path = folder.path / folder.names[remote.address]
    sentences = [f"The table is at {path}.", "Next: `fauxlens match --metadata TABLE --output plan.csv`."]
    return Downloaded(folder.record.name, path, 0, 0, int(needed), remote.session.moved, [], sentences)


def _images(
    folder: Folder, entry: PublicSet, request: Request, sources: Sequence[Source], limit: int | None
) -> Downloaded:
    name, problems = folder.record.name, request.problems
    if not (chosen := [item for source in sources for item in source.items]):
        why = problems[0] if problems else "The publisher may have changed its layout."
        raise FauxlensError(f"Found no images to fetch in {name}. {why}")
    chosen = balanced(chosen, limit) if limit else chosen
    needed = {item.address: item for item in chosen if not folder.has(item.address)}
    require_space(
        folder.path, sum(item.size + 4096 for item in needed.values())
    )  # a file wastes up to a block
    work = []
    for source in sources:
        folder.record.sources |= {remote.address: remote.checksum for remote in source.remotes}
        if items := [item for item in source.items if item.address in needed]:
            work += [(source, batch) for batch in source.batches(items)]
    failed = _fetch(folder, request.session, work)
    problems += sorted(failed.values())

    here = Counter(item.place.label for item in chosen if item.address not in failed)
    fetched, moved = len(needed) - len(failed), request.session.moved
    sentences = [
        f"{here['real']:,} real and {here['fake']:,} fake images are in {folder.path}; "
        f"{fetched:,} fetched now ({size_in_words(moved)})."
    ]
    if earlier := len(folder.names.keys() - {item.address for item in chosen}):
        sentences.append(f"The folder keeps {earlier:,} more from earlier downloads, and they are used too.")
    if problems:
        sentences += [f"{len(problems):,} could not be fetched; run this again to retry:", *_few(problems)]
    if here:
        role = f"held out as {entry.options.split}" if entry.options.split else f"as a {entry.role}"
        sentences.append(f"Added to the workspace, {role}. Next: `fauxlens run`.")
    return Downloaded(name, folder.path, here["real"], here["fake"], fetched, moved, problems, sentences)


def _fetch(
    folder: Folder, session: DownloadSession, work: Sequence[tuple[Source, list[Item]]]
) -> dict[str, str]:
    """Fetch the batches over several connections. Returns why each failed address failed."""
    batches: SimpleQueue[tuple[Source, list[Item]]] = SimpleQueue()
    for batch in work:
        batches.put(batch)
    done: list[Item] = []
    failed: dict[str, str] = {}

    def worker() -> None:
        while True:
            try:
                source, batch = batches.get_nowait()
            except Empty:
                return
            for item, outcome in source.read(batch):
                session.check()
                if isinstance(outcome, BadFileError):
                    failed[item.address] = str(outcome)
                else:
                    folder.add_image(item.address, _with_suffix(item.name, outcome), item.place, outcome)
                done.append(item)

    total, shown, saved = sum(len(batch) for _, batch in work), 0, time.monotonic()
    with progress("Downloading images", total) as advance, ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            running = {pool.submit(worker) for _ in range(CONNECTIONS)}
            while running:
                ended, running = wait(running, 0.25, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                advance(step := len(done) - shown)
                shown += step
                if time.monotonic() > saved + SAVE_SECONDS:
                    folder.save()
                    saved = time.monotonic()
        finally:
            session.stopping.set()
    return failed


def _with_suffix(name: str, data: bytes) -> str:
    """A Parquet row has no file name. What is no image still gets one, so that ingest reports it."""
    if name.rpartition(".")[2].lower() in IMAGE_SUFFIXES:
        return name
    return f"{name}.png" if data.startswith(b"\x89PNG") else f"{name}.jpg"


def _few(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines[:10]] + [f"  and {len(lines) - 10:,} more"] * (len(lines) > 10)
