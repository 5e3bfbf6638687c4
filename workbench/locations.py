"""A path or an `s3://` URL that was typed into a page."""

from core.errors import FauxlensError
from core.storage.locations import absolute, is_under, looks_like_url
from workbench import guard


def allowed_location(text: str) -> str:
    """As the manifest stores it. On a shared workbench it must lie in a configured folder or prefix."""
    if not looks_like_url(typed := text.strip().strip('"')):
        return guard.allowed_path(text).as_posix()
    url, rules = absolute(typed), guard.team()
    if rules is None:
        return url
    # Some servers take `..` in a key to lead upwards.
    if ".." not in url.split("/") and any(is_under(url, absolute(prefix)) for prefix in rules.buckets):
        return url
    raise FauxlensError(
        f"{url} is outside the prefixes open to this workbench: {', '.join(rules.buckets) or 'none'}. "
        "Its administrator can add one to `buckets` under [team] in fauxlens.toml."
    )
