"""A run's progress, kept in the cache so that a killed run carries on. Nothing is unpickled."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from core.detectors.protocol import Context, Example
from core.progress import say
from core.workspace import replacing

Weights = dict[str, Tensor]


@dataclass
class Checkpoint:
    """Finished epochs, the batch losses of the current one, and named sets of tensors."""

    history: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    parts: dict[str, Weights] = field(default_factory=dict)


def location(context: Context, settings: Sequence[BaseModel], *sets: Sequence[Example]) -> Path | None:
    """A file that only a run with these settings, this seed, and these images and labels will use."""
    if context.cache_dir is None or not all(e.sample.key for examples in sets for e in examples):
        return None
    digest = hashlib.sha256(f"{context.seed}{[part.model_dump_json() for part in settings]}".encode())
    for examples in sets:
        digest.update("".join(["|", *(f"{e.sample.key}{e.fake:d}" for e in examples)]).encode())
    return context.cache_dir / "checkpoints" / f"{digest.hexdigest()[:32]}.safetensors"


def write(path: Path | None, checkpoint: Checkpoint) -> None:
    """Replace the saved checkpoint, whole or not at all."""
    if path is None:
        return
    tensors = {
        f"{part}/{name}": value.cpu().contiguous()
        for part, weights in checkpoint.parts.items()
        for name, value in weights.items()
    }
    with replacing(path) as draft:
        save_file(tensors, draft, {"progress": json.dumps([checkpoint.history, checkpoint.losses])})


def read(path: Path | None) -> Checkpoint:
    """The saved checkpoint, or an empty one."""
    if path is None or not path.exists():
        return Checkpoint()
    try:
        with safe_open(path, "pt") as file:
            checkpoint = Checkpoint(*json.loads(file.metadata()["progress"]))
        for key, value in load_file(path).items():
            part, name = key.split("/")
            checkpoint.parts.setdefault(part, {})[name] = value.clone()  # frees the file to be replaced
    except SafetensorError:
        say(f"The checkpoint {path} is damaged; training starts again.")
        return Checkpoint()
    return checkpoint
