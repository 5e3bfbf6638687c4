"""Backbones' weight files on Hugging Face, each pinned to a revision and a checksum. It needs no torch."""

import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from core.errors import FauxlensError
from core.progress import say
from core.storage.files import file_sha256
from core.workspace import replacing, user_cache_dir


class WeightsFile(BaseModel):
    """One file of a repository at one commit, and the SHA-256 of its bytes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    repository: str
    file: str = "model.safetensors"
    revision: str = Field(pattern="^[0-9a-f]{40}$")
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


# The recipes' backbones, by timm name. Never change an entry: cached features are named without these
# checksums, and a model that recorded no checksum is given the one here.
PINNED = {
    "vit_small_patch14_dinov2.lvd142m": WeightsFile(
        repository="timm/vit_small_patch14_dinov2.lvd142m",
        revision="4610ca143709d58a633b6397a74412c2c3842454",
        sha256="04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "vit_base_patch14_dinov2.lvd142m": WeightsFile(
        repository="timm/vit_base_patch14_dinov2.lvd142m",
        revision="4685c99dabffe5affac90bd99dbffd25801ae58d",
        sha256="55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
    ),
    "vit_base_patch16_clip_quickgelu_224.openai": WeightsFile(
        repository="timm/vit_base_patch16_clip_224.openai",
        file="open_clip_model.safetensors",
        revision="977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        sha256="4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f",
    ),
    "vit_large_patch14_clip_quickgelu_224.openai": WeightsFile(
        repository="timm/vit_large_patch14_clip_224.openai",
        file="open_clip_model.safetensors",
        revision="18d0535469bb561bf468d76c1d73aa35156c922b",
        sha256="9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
    ),
    "resnet18.tv_in1k": WeightsFile(
        repository="timm/resnet18.tv_in1k",
        revision="bbd144b3e5565108aad885f145491d11bc6ce807",
        sha256="694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "resnet50.tv_in1k": WeightsFile(
        repository="timm/resnet50.tv_in1k",
        revision="78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        sha256="5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
    "resnet50.a1_in1k": WeightsFile(
        repository="timm/resnet50.a1_in1k",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}


def latest(repository: str, file: str) -> WeightsFile:
    """Download a repository's newest version of a file, and pin it. Offline, it is the version on disk."""
    path = _download(repository, file, None)
    revision = path.parents[file.count("/")].name  # the cache keeps a file in snapshots/REVISION/
    return WeightsFile(repository=repository, file=file, revision=revision, sha256=checksum(path))


def fetch(weights: WeightsFile) -> Path:
    """Download the file unless it is on disk already, and check it."""
    if not (path := _cached_path(weights)).is_file():
        say(f"Downloading {weights.file} of {weights.repository}. This happens once.")
        path = _download(weights.repository, weights.file, weights.revision)
    check(weights)
    return path


def check(weights: WeightsFile) -> None:
    """Refuse a downloaded file that has been altered. It uses no network."""
    path = _cached_path(weights)
    if path.is_file() and (found := checksum(path)) != weights.sha256:
        raise FauxlensError(
            f"The backbone's weights in {path} have been altered: their SHA-256 is {found}, not "
            f"{weights.sha256}. Delete {path.resolve()}, and they will be downloaded again."
        )


def forget_checksums() -> None:
    """Make the next checks read every byte. A failing disk changes bytes without changing a file's times."""
    shutil.rmtree(_checksums_dir(), ignore_errors=True)


def _cached_path(weights: WeightsFile) -> Path:
    """By the cache's documented layout. The library's own look-up imports its HTTP client, which is slow."""
    from huggingface_hub import constants

    repository = f"models--{weights.repository.replace('/', '--')}"
    return Path(constants.HF_HUB_CACHE, repository, "snapshots", weights.revision, weights.file)


def _download(repository: str, file: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the library also passes on its HTTP client's own errors
        cause = str(error).partition("\n")[0]
        raise FauxlensError(
            f"The weights {repository}/{file} could not be downloaded: {cause} "
            "They are downloaded once from Hugging Face. Check the connection, or copy "
            "~/.cache/huggingface from a machine that has them."
        ) from error


def checksum(path: Path) -> str:
    """The SHA-256. Hashing takes seconds, so the result is kept until the file is written to."""
    try:
        stat = path.stat()
        state = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        kept = _checksums_dir() / "-".join(map(str, state))
        with suppress(OSError):
            return kept.read_text()
        digest = file_sha256(path)
    except OSError as error:
        raise FauxlensError(f"The backbone's weights in {path} cannot be read: {error.strerror}.") from error
    with suppress(OSError), replacing(kept) as draft:  # with a read-only home folder, it hashes every time
        draft.write_text(digest)
    return digest


def _checksums_dir() -> Path:
    return user_cache_dir() / "checksums"
