"""What a file from `models export` says about itself, and scoring with such a file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from core.detectors.protocol import Context, Output, Strict, Tensors
from core.errors import UnreadableImageError
from core.features.samples import Sample, equalised

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

METADATA_KEY = "fauxlens"


class ImageInput(Strict):
    """How a file is decoded for one of the graph's inputs. Cropping and resizing are in the graph."""

    jpeg_quality: int | None = Field(ge=1, le=100)
    """A lossless file is first saved as a JPEG of this quality."""
    decode_side: PositiveInt | None
    """A JPEG is decoded at 1/2, 1/4 or 1/8 scale if both sides stay at least this long."""


class ExportRecord(Strict):
    """The JSON in the file's metadata. An image is fake from `threshold` up."""

    format: Literal[1] = 1
    model: str
    recipe: str
    threshold: float = Field(ge=0, le=1)
    unsure_between: tuple[float, float]
    inputs: dict[str, ImageInput]
    notes: str


def export_record(session: "InferenceSession") -> ExportRecord | None:
    """None for a file that Fauxlens did not write."""
    text = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    return None if text is None else ExportRecord.model_validate_json(text)


@dataclass(frozen=True)
class ExportedDetector:
    """An exported model that was added to a workspace. It decodes files as the original model did."""

    session: "InferenceSession"
    record: ExportRecord
    config: dict[str, Any]
    tensors: Tensors

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        logits = np.full(len(samples), np.nan)
        for place, sample in enumerate(samples):
            with suppress(UnreadableImageError):
                images = {
                    name: np.asarray(equalised(sample.load(taken.decode_side), taken.jpeg_quality))
                    for name, taken in self.record.inputs.items()
                }
                logits[place] = self.session.run(["log_odds"], images)[0].item()
        return Output(logits)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        return self.config, self.tensors
