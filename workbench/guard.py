"""What stands before every page, WebSocket and picture, however the workbench was started."""

from functools import cache
from pathlib import Path

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.types import Scope

from core.api.access import Refusal, foreign_host, foreign_origin, is_loopback
from core.api.team import Team, team_for
from core.errors import FauxlensError
from core.workspace import Workspace

USER_HEADER = "x-fauxlens-user"
"""Only `check` sets it; `.streamlit/config.toml` makes it `st.user.name`."""


@cache
def team() -> Team | None:
    """The rules of a shared workbench, as they were when it started; None for a private one."""
    return team_for(Workspace.current(), st.get_option("server.address") or "0.0.0.0")


def allowed_path(text: str) -> Path:
    """A path typed into a page, made absolute. On a shared workbench it must lie in a configured root."""
    try:
        path = Path(text.strip().strip('"')).expanduser().absolute()
        return rules.confine(path) if (rules := team()) else path.resolve()
    except (ValueError, RuntimeError, OSError) as error:
        raise FauxlensError(f"{text!r} is not a usable path: {error}.") from None


def check(scope: Scope) -> Refusal | None:
    """Refuse a request, or pass it on with the name of whoever signed in."""
    headers, rules = MutableHeaders(scope=scope), team()
    users = headers.getlist(rules.user_header) if rules else []
    del headers[USER_HEADER]
    if rules is None:
        return foreign_host(scope) or foreign_origin(scope)
    # For a connection over loopback, uvicorn has replaced the peer's address with X-Forwarded-For.
    peer = scope["server"][0] if is_loopback(scope["server"][0]) else scope["client"][0]
    if not rules.trusts(peer) or len(users) != 1 or not users[0].strip():
        return Refusal(403, "Sign in through the team's proxy.")
    headers[USER_HEADER] = users[0]
    return foreign_origin(scope)
