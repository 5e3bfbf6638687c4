"""Locations as text. A URL never goes through `pathlib`, which would merge its slashes."""

import os
import re
from pathlib import Path

from core.errors import UsageError

S3 = "s3://"
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|s3:[/\\]", re.IGNORECASE)  # `Path` leaves one slash of a URL
_BUCKET = re.compile(r"s3://[a-z0-9._-]+(/|$)", re.IGNORECASE)
_SECRET_IN_QUERY = re.compile(r"\?(.*&)?[\w-]*(key|secret|token|signature|credential|password)[\w-]*=", re.I)


def is_url(location: str) -> bool:
    """For a location that `absolute` gave."""
    return location.startswith(S3)


def looks_like_url(typed: str | Path) -> bool:
    return bool(_SCHEME.match(str(typed)))


def absolute(typed: str | Path) -> str:
    """A location as the manifest stores it. A URL that is refused may hold a secret, so it is never shown."""
    if not looks_like_url(typed):
        return Path(typed).expanduser().resolve().as_posix()
    url = str(typed)
    if not _BUCKET.match(url) or _SECRET_IN_QUERY.search(url):
        raise UsageError(
            "A URL must be text of the form s3://BUCKET/PREFIX, with no credentials in it. Put those in "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server's address in AWS_ENDPOINT_URL."
        )
    return S3 + url[len(S3) :].rstrip("/")


def parents(location: str) -> list[str]:
    """The folders around a location, innermost first. Those of a URL end with its bucket."""
    if not is_url(location):
        return [parent.as_posix() for parent in Path(location).parents]
    return [location[:end] for end in reversed(range(len(S3), len(location))) if location[end] == "/"]


def is_under(location: str, folder: str) -> bool:
    """Whether it is the folder, or lies in it."""
    return f"{location}/".startswith(f"{folder}/")


def is_absent(location: str) -> bool:
    """Whether a local path is not there. A prefix has no existence of its own: it can only be empty."""
    return not (is_url(location) or os.path.exists(location))
