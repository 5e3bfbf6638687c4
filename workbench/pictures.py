"""Pictures by URL. `st.image` would recompress them, and a URL lets the browser load lazily and ahead."""

from typing import Literal

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from core.errors import FauxlensError, UnreachableError
from core.imaging import display
from core.manifest.pictures import content_bytes
from core.workspace import Workspace

Size = Literal["thumbnail", "original"]
_RENDER = {"thumbnail": display.thumbnail, "original": display.original}
_HEADERS = {"Cache-Control": "private, max-age=3600", "X-Content-Type-Options": "nosniff"}


def picture_url(workspace: Workspace, sha256: str, size: Size = "thumbnail") -> str:
    """An address relative to any page."""
    return f"pictures/{'own' if workspace == Workspace.current() else 'demo'}/{size}/{sha256}"


def _serve(request: Request) -> Response:
    where, size, sha256 = (request.path_params[name] for name in ("where", "size", "sha256"))
    if size not in _RENDER:
        return PlainTextResponse("No such size.", 404)
    try:
        data = content_bytes(Workspace.current() if where == "own" else Workspace.demo(), sha256)
        body, media_type = _RENDER[size](data)
    except FauxlensError as error:
        return PlainTextResponse(str(error), 503 if isinstance(error, UnreachableError) else 404)
    return Response(body, media_type=media_type, headers=_HEADERS)


_BASE = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
ROUTES = [Route(_BASE + "/pictures/{where}/{size}/{sha256}", _serve)]
