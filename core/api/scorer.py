"""Scoring uploads with whichever model is champion at the moment."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.datastructures import UploadFile

from core.errors import FauxlensError
from core.imaging.loader import NOT_AN_IMAGE, TOO_MANY_PIXELS
from core.models import registry
from core.models.model import Model
from core.models.scoring import ScoredFile, score_paths
from core.workspace import Workspace


@dataclass(frozen=True)
class Answer(ScoredFile):
    """As `fauxlens score --json` gives it; `path` is the upload's file name."""

    status: int


class Scorer:
    """Holds the loaded model. Use it from one thread."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._model: Model | None = None

    @property
    def loaded(self) -> bool:
        return self._model is not None

    def model(self) -> Model:
        """The champion, loaded again only when it has changed."""
        name = registry.folder(self._workspace, None).name
        if self._model is None or self._model.name != name:
            self._model = None
            self._model = registry.load(self._workspace, name)
        return self._model

    def score(self, uploads: Sequence[UploadFile]) -> list[Answer]:
        """Uploads pass through files so that they take the very path that `fauxlens score` does."""
        model = self.model()
        try:
            with TemporaryDirectory(prefix="fauxlens-") as folder:
                paths = [Path(folder, str(number)) for number in range(len(uploads))]
                for upload, path in zip(uploads, paths, strict=True):
                    with path.open("wb") as copy:
                        shutil.copyfileobj(upload.file, copy)
                return [_answer(*pair) for pair in zip(uploads, score_paths(model, paths), strict=True)]
        except OSError as error:
            raise FauxlensError(f"The server cannot use its temporary folder: {error.strerror}.") from error


def _answer(upload: UploadFile, scored: ScoredFile) -> Answer:
    status = 200 if scored.probability is not None else 413 if scored.reason == TOO_MANY_PIXELS else 400
    if scored.reason == NOT_AN_IMAGE and not (upload.content_type or "").startswith("image/"):
        status = 415
    return Answer(**vars(replace(scored, path=upload.filename or "")), status=status)
