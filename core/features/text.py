"""CLIP's embedding of a text, which is comparable with those of images."""

from functools import cache, lru_cache

from tokenizers import Tokenizer

from core.features import runtime, weights
from core.features.embeddings import Vectors, unit

MAX_TOKENS = 77  # all that CLIP reads: about 60 words
_CLIP = weights.PINNED["vit_base_patch16_clip_quickgelu_224.openai"]
_TOKENIZER = _CLIP.model_copy(
    update={
        "file": "tokenizer.json",
        "sha256": "43d4281659ce30b6aca2c7485944b3d73925bb7f87c7234daf3b6b094a6d618c",
    }
)


@lru_cache(maxsize=1024)
def text_embedding(text: str) -> Vectors:
    """A unit vector. The end of a long text is not read."""
    readable = text.encode(errors="replace").decode()  # a terminal can pass bytes that are not UTF-8
    return unit(runtime.text_embedding(_CLIP, _tokenizer().encode(readable).ids))


@cache
def _tokenizer() -> Tokenizer:
    tokenizer: Tokenizer = Tokenizer.from_file(str(weights.fetch(_TOKENIZER)))
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer
