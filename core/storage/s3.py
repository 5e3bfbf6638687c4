"""The requests to an S3 server. s3fs is imported with the first of them, and finds the credentials itself.

They name a bucket and a key, because s3fs would give `?versionId=` or a final slash in a path a meaning.
"""

import errno
import hashlib
import io
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

from core.errors import UnreachableError, UnreadableImageError
from core.storage.entries import Entry, require_small
from core.storage.locations import S3

CONNECTIONS = 64
BODY_ATTEMPTS = 3  # botocore repeats a request that fails, but not a download that breaks off
BLOCK_BYTES = 1 << 17  # the least that is fetched of an archive: a member's header, and often all of it
PART_BYTES = 16 << 20  # of a backup, ten of which are in memory at a time
# By the name of an exception's class, or of one of its bases.
_CAUSES = {
    "ModuleNotFoundError": "s3fs is not installed. Install Fauxlens with its `s3` extra",
    "NoCredentialsError": "no credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "PartialCredentialsError": "a credential is missing. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "ProfileNotFound": "the profile that AWS_PROFILE names is not configured",
    "SSLError": "the server's certificate is not trusted. Check AWS_CA_BUNDLE",
    "ConnectionError": "the server does not answer. Check the network and AWS_ENDPOINT_URL",
    "TimeoutError": "the server took too long to answer",
    "ReadTimeoutError": "the server took too long to answer",
    "HTTPClientError": "the connection broke off",
    "ClientPayloadError": "the connection broke off",
}
_connecting = Lock()


class DeniedError(UnreachableError):
    """The credentials give no right to this request."""


def objects(folder: str) -> Iterator[Entry]:
    """Every object under a prefix, a page at a time. The markers that stand for folders are left out."""
    bucket = S3 + _address(folder)["Bucket"]
    for page in _pages(folder):
        for item in page.get("Contents", ()):
            if not item["Key"].endswith("/"):
                yield Entry(f"{bucket}/{item['Key']}", item["Size"], _stamp(item))


def prefixes(folder: str) -> list[str]:
    """The names of the folders on the first page of a listing; none if the credentials do not reach there."""
    with suppress(DeniedError):
        page = next(_pages(folder, Delimiter="/"))
        return [item["Prefix"].split("/")[-2] for item in page.get("CommonPrefixes", ())]
    return []


def find(url: str) -> Entry | None:
    if not (address := _address(url))["Key"]:
        return None
    # The answer to HEAD has no body, and so no code but its status.
    with suppress(FileNotFoundError), _reaching(url, missing="404"):
        head = _filesystem().call_s3("head_object", **address)
        return Entry(url, head["ContentLength"], _stamp(head))
    return None


def start_reading(url: str, part: "_Part | None" = None) -> Future[bytes]:
    """Download an object in the background. The future holds any error, even that of a missing s3fs."""
    import asyncio

    try:
        with _reaching(url):
            filesystem = _filesystem()
    except UnreachableError as error:
        (failed := Future[bytes]()).set_exception(error)
        return failed
    return asyncio.run_coroutine_threadsafe(_read(filesystem, url, part), filesystem.loop)


def open_object(file: Entry) -> BinaryIO:
    return io.BufferedReader(_Ranges(file), BLOCK_BYTES)


def upload(path: Path, url: str) -> None:
    """The object appears whole or not at all."""
    with _reaching(url):
        _filesystem().put_file(str(path), url, chunksize=PART_BYTES)


def download(url: str, path: Path) -> None:
    with _reaching(url):
        _filesystem().get_file(url, str(path), chunksize=PART_BYTES)


class _Part(NamedTuple):
    start: int
    end: int
    stamp: int
    """Of the object that it must be a part of."""


class _Ranges(io.RawIOBase):
    """An object as a file that can seek. Each read is one request."""

    def __init__(self, file: Entry) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._file.size)[whence]) < 0:
            raise OSError(errno.EINVAL, "it is shorter than its format allows")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self.read(max(0, self._file.size - self._position)) or b""

    def readinto(self, buffer: Any) -> int:
        if (end := min(self._position + len(buffer), self._file.size)) <= self._position:
            return 0
        data = start_reading(self._file.location, _Part(self._position, end, self._file.stamp)).result()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


async def _read(filesystem: Any, url: str, part: _Part | None) -> bytes:
    request = _address(url) | ({"Range": f"bytes={part.start}-{part.end - 1}"} if part else {})
    with _reaching(url, missing="NoSuchKey"):
        attempts = BODY_ATTEMPTS
        while True:
            response = await filesystem._call_s3("get_object", **request)
            async with response["Body"]:
                if part and part.stamp != _stamp(response):
                    raise UnreadableImageError("cannot be read: it was replaced while it was being read")
                require_small(response.get("ContentLength", 0))
                try:
                    return bytes(await response["Body"].read())
                except Exception:
                    if not (attempts := attempts - 1):
                        raise


def _pages(folder: str, **options: str) -> Iterator[dict[str, Any]]:
    bucket, key = _address(folder).values()
    options |= {"Bucket": bucket, "Prefix": key and f"{key}/"}
    more = True
    while more:
        with _reaching(folder):
            page = _filesystem().call_s3("list_objects_v2", **options)
            if more := page["IsTruncated"]:  # an answer without this is no listing, not an empty one
                options["ContinuationToken"] = page["NextContinuationToken"]
        yield page


def _address(url: str) -> dict[str, str]:
    bucket, _, key = url.removeprefix(S3).partition("/")
    return {"Bucket": bucket, "Key": key}


def _stamp(item: dict[str, Any]) -> int:
    return int.from_bytes(hashlib.blake2b(item["ETag"].strip('"').encode(), digest_size=7).digest())


def _filesystem() -> Any:
    with _connecting:
        return _connect()


@cache
def _connect() -> Any:
    from s3fs import S3FileSystem

    settings = {"max_pool_connections": CONNECTIONS, "retries": {"mode": "standard"}}
    filesystem = S3FileSystem(config_kwargs=settings, skip_instance_cache=True)
    filesystem.retries = 1  # botocore makes AWS_MAX_ATTEMPTS attempts, and these would multiply them
    return filesystem


@contextmanager
def _reaching(url: str, missing: str | None = None) -> Iterator[None]:
    """Only the error code `missing` means that an object is not there. Any other failure is unreachable.

    The libraries' own messages may quote a credential, so only a code or a class is named.
    """
    try:
        yield
    except UnreadableImageError:
        raise
    except Exception as error:  # botocore, aiohttp and s3fs share no base class
        code = (getattr(error.__cause__, "response", None) or {}).get("Error", {}).get("Code")
        if code and code == missing:
            raise FileNotFoundError(url) from None
        if code == "InvalidObjectState":
            raise OSError(errno.EIO, "it is in an archive storage class; restore it first") from None
        _connect.cache_clear()  # the next request reads the credentials and the settings again
        if code in ("AccessDenied", "403"):
            cause = "access is denied. Check the credentials and the bucket's policy"
            raise DeniedError(f"{url} is unreachable: {cause}.") from None
        raise UnreachableError(f"{url} is unreachable: {_cause(error, code)}.") from None


def _cause(error: Exception, code: str | None) -> str:
    if code:
        return f"the server answered {code}"
    names = [kind.__name__ for kind in type(error).__mro__]
    other = f"the request failed with {names[0]}. Check AWS_ENDPOINT_URL and the other AWS settings"
    return next((_CAUSES[name] for name in names if name in _CAUSES), other)
