"""Running CLIP in int8 with onnxruntime. It needs no torch.

A graph is converted from the pinned weights once, and kept in the user's cache folder.
"""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from core.errors import FauxlensError
from core.features import weights
from core.features.extractor import Backbone
from core.features.weights import WeightsFile
from core.workspace import replacing, user_cache_dir

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession

# Raise this when `clip_graph` writes another graph. If the features change too, give it a new `precision`.
REVISION = 3
_loading = threading.Lock()


def session(model: Path | bytes, threads: int = 0, fold_constants: bool = True) -> "InferenceSession":
    """Open an ONNX model on the CPU. With no number of threads, each run uses every core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    skipped = [] if fold_constants else ["ConstantFolding"]
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], disabled_optimizers=skipped
    )


def features(backbone: Backbone, views: NDArray[np.uint8]) -> NDArray[np.float32]:
    """One vector for each view. Each runs alone on one core, which is as fast as a batch."""
    with _loading:
        tower = _tower(backbone)
    return np.concatenate([tower.run(None, {"pixels": view[None]})[0] for view in views])


def text_embedding(clip: WeightsFile, tokens: Sequence[int]) -> NDArray[np.float32]:
    """A text's vector, comparable with the `output` layer's. `tokens` go from the start to the end token."""
    with _loading:
        tower = _tower(clip)
    [embedding] = tower.run(None, {"tokens": np.array([tokens], np.int64)})
    return np.asarray(embedding[0, 0])


def converted(source: Backbone | WeightsFile) -> "ModelProto":
    """The graph of a backbone, or of the text tower in a weights file."""
    from core.features import clip_graph

    if isinstance(source, WeightsFile):
        return clip_graph.text_tower(weights.fetch(source))
    if source.weights is None or "clip_quickgelu" not in source.name or not source.layers:
        raise FauxlensError(f"{source.name} cannot run in int8. Only named layers of OpenAI's CLIP can.")
    return clip_graph.image_tower(source, weights.fetch(source.weights))


@lru_cache(maxsize=4)
def _tower(source: Backbone | WeightsFile) -> "InferenceSession":
    """A kept file is named by its checksum too, so that a damaged one is converted again."""
    # onnxruntime fuses an integer product with its scales and bias only if the two scales are still apart.
    opened = partial(session, threads=1, fold_constants=False)
    key = hashlib.sha256(f"{REVISION}{source.model_dump_json()}".encode()).hexdigest()[:16]
    folder = user_cache_dir() / "onnx"
    with suppress(OSError, FauxlensError):
        for path in folder.glob(f"{key}-*.onnx"):
            if path.stem == f"{key}-{weights.checksum(path)}":
                return opened(path)
    data = converted(source).SerializeToString()
    path = folder / f"{key}-{hashlib.sha256(data).hexdigest()}.onnx"
    with suppress(OSError), replacing(path) as draft:  # with a read-only home folder, it converts every time
        draft.write_bytes(data)
    return opened(data)
