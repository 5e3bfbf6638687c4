"""Scoring uploads on one thread, which takes all the requests that wait as one batch."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.datastructures import UploadFile

from core.errors import FauxlensError, UnreadableImageError
from core.imaging import loader
from core.models import bundles, loading
from core.models.model import Model
from core.models.scoring import ScoredFile, score_paths
from core.wording import counted
from core.workspace import Workspace

MAX_MEGAPIXELS = 70  # just above the largest full-frame cameras and 64-megapixel phones
MAX_BATCH = 32  # requests; the first of them waits for the last


@dataclass(frozen=True)
class Answer(ScoredFile):
    """As `fauxlens score --json` gives it; `path` is the upload's file name."""

    status: int


@dataclass(frozen=True)
class _Request:
    uploads: Sequence[UploadFile]
    answers: Future[list[Answer]]


class Scorer:
    """Holds the loaded model: the one named, or else whichever is champion. Its methods return at once."""

    def __init__(self, workspace: Workspace, name: str | None, max_megapixels: int) -> None:
        self._workspace, self._name, self._max_pixels = workspace, name, max_megapixels * 1_000_000
        self._too_large = f"over the service's limit of {counted(max_megapixels, 'megapixel')}"
        self._model: Model | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[_Request] = deque()

    @property
    def loaded(self) -> bool:
        return self._model is not None

    def model(self) -> Future[Model]:
        return self._thread.submit(self._current)

    def score(self, uploads: Sequence[UploadFile]) -> Future[list[Answer]]:
        self._waiting.append(request := _Request(uploads, Future()))
        self._thread.submit(self._score_waiting)
        return request.answers

    def close(self) -> None:
        self._thread.shutdown()

    def _current(self) -> Model:
        """Loaded again only when it has changed. `models add` can put a new model under an old name."""
        folder = loading.folder(self._workspace, self._name)
        if not self._model or (self._model.name, self._model.card) != (
            folder.name,
            bundles.read_card(folder),
        ):
            self._model = None
            self._model = bundles.read(folder)
        return self._model

    def _score_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
        if wanted := [request for request in taken if request.answers.set_running_or_notify_cancel()]:
            self._answer(wanted)

    def _answer(self, requests: Sequence[_Request]) -> None:
        """If a batch fails, each request is tried alone, so that only the one at fault gets the error."""
        try:
            answers = iter(self._score([upload for request in requests for upload in request.uploads]))
        except Exception as error:
            if len(requests) == 1:
                requests[0].answers.set_exception(error)
            else:
                for request in requests:
                    self._answer([request])
            return
        for request in requests:
            request.answers.set_result([next(answers) for _ in request.uploads])

    def _score(self, uploads: Sequence[UploadFile]) -> list[Answer]:
        """Uploads pass through files so that they take the very path that `fauxlens score` does."""
        model, scored = self._current(), dict[Path, ScoredFile]()
        try:
            with TemporaryDirectory(prefix="fauxlens-") as folder:
                paths = [Path(folder, str(number)) for number in range(len(uploads))]
                pixels = {}
                for upload, path in zip(uploads, paths, strict=True):
                    try:
                        pixels[path] = self._save(upload, path)
                    except UnreadableImageError as error:
                        scored[path] = ScoredFile("", None, None, True, str(error), model.name)
                for group in _within(pixels, self._max_pixels):
                    scored.update(zip(group, score_paths(model, group), strict=True))
        except OSError as error:
            raise FauxlensError(f"The server cannot use its temporary folder: {error.strerror}.") from error
        return [self._with_status(upload, scored[path]) for upload, path in zip(uploads, paths, strict=True)]

    def _save(self, upload: UploadFile, path: Path) -> int:
        """Write the file and give its number of pixels, unless its header shows that it cannot be used."""
        upload.file.seek(0)
        data = upload.file.read()
        if (pixels := math.prod(loader.size(data))) > self._max_pixels:
            raise UnreadableImageError(loader.TOO_MANY_PIXELS)
        path.write_bytes(data)
        return pixels

    def _with_status(self, upload: UploadFile, scored: ScoredFile) -> Answer:
        status, reason = 400 if scored.probability is None else 200, scored.reason
        if reason == loader.TOO_MANY_PIXELS:
            status, reason = 413, self._too_large
        elif reason == loader.NOT_AN_IMAGE and not (upload.content_type or "").startswith("image/"):
            status = 415
        return Answer(**vars(replace(scored, path=upload.filename or "", reason=reason)), status=status)


def _within(pixels: dict[Path, int], limit: int) -> Iterator[list[Path]]:
    """Groups of files that hold at most `limit` pixels together, since a group is decoded on all cores."""
    group: list[Path] = []
    total = 0
    for path, count in pixels.items():
        if total + count > limit:
            yield group
            group, total = [], 0
        group.append(path)
        total += count
    yield group
