"""Who may reach a server. The workbench and the scoring service share these rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


@dataclass(frozen=True)
class Refusal:
    status: int
    reason: str


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def foreign_host(scope: Scope) -> Refusal | None:
    """Refuse a name that only points at this machine for now, as DNS rebinding makes one."""
    if is_loopback(re.sub(r":\d+$", "", Headers(scope=scope).get("host", ""))):
        return None
    return Refusal(403, "This server answers to localhost only.")


def foreign_origin(scope: Scope) -> Refusal | None:
    """Refuse what another site's page makes a browser send."""
    headers = Headers(scope=scope)
    origin = headers.get("origin")
    if origin is None or origin.partition("://")[2].lower() == headers.get("host", "").lower():
        return None
    return Refusal(403, "Origin and Host differ. A proxy must pass the Host header on unchanged.")


@dataclass(frozen=True)
class Guard:
    """ASGI middleware that puts every request and WebSocket to `check` before reading any of its body."""

    app: ASGIApp
    check: Callable[[Scope], Refusal | None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (refusal := self.check(scope)) is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
            await JSONResponse({"detail": refusal.reason}, refusal.status, challenge)(scope, receive, send)
