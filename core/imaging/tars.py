"""Where each file lies in an uncompressed tar archive, such as a WebDataset shard."""

import tarfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


class TarMember(NamedTuple):
    offset: int
    size: int


# A tar has no index, and training reads from all shards by turns. An entry takes about 200 bytes.
@lru_cache(maxsize=1024)
def members(path: Path, _stamp: int) -> dict[str, TarMember]:
    """The plain files and hard links, by their stored names. A later member replaces an earlier one."""
    found = {}
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        for info in archive:
            if info.isfile() and not info.issparse():
                found[plain_name(info.name)] = TarMember(info.offset_data, info.size)
            elif info.islnk() and (target := found.get(plain_name(info.linkname))):
                found[plain_name(info.name)] = target
        # `tarfile` stops without a word at a header that is cut short or damaged.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it lacks its end marker")
    return found


def read(path: Path, member: TarMember) -> bytes:
    with path.open("rb") as file:
        file.seek(member.offset)
        return file.read(member.size)


def plain_name(name: str) -> str:
    """A member's name with single forward slashes, whichever system wrote it."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))
