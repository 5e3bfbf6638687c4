"""Scoring images with a model, without adding them to a workspace."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

    from core.models.model import Model
    from fauxlens.images import Images


class LoadedModel:
    """A loaded model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.name = model.name
        self.threshold = model.card.threshold

    def __repr__(self) -> str:
        return f"<fauxlens model {self.name}, threshold {self.threshold:.3f}>"

    def score(self, images: str | Path | Image | Iterable[str | Path | Image]) -> Images:
        """One row for each path or PIL image, in order. One that cannot be read has no `probability`."""
        from dataclasses import fields

        from PIL.Image import Image

        from core.models.scoring import ScoredFile, score_images
        from fauxlens.images import Images

        rows = score_images(self._model, [images] if isinstance(images, str | Path | Image) else images)
        frame = Images([vars(row) for row in rows], columns=[field.name for field in fields(ScoredFile)])
        frame["probability"] = frame["probability"].astype(float)
        return frame
