"""The scoring service: `/health`, `/model` and `/predict`."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, File, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.api.access import Guard, Refusal, foreign_host, foreign_origin, is_loopback
from core.api.scorer import Answer, Scorer
from core.errors import FauxlensError, UsageError
from core.workspace import Workspace

T = TypeVar("T")
TOKEN_VARIABLE = "FAUXLENS_TOKEN"
MIN_TOKEN = 16
MAX_BODY_BYTES = 50 << 20
_TOO_LARGE = "The request is over the limit of 50 MB."
_OPEN = ("/health", "/docs", "/openapi.json")  # for probes and browsers; they tell nothing of the workspace
_STATUSES: dict[int | str, dict[str, Any]] = {
    400: {"description": "The image is empty or damaged."},
    413: {"description": "Over 50 MB in all, or over 200 megapixels."},
    415: {"description": "Not an image, or not a multipart form."},
    503: {"description": "No model can be loaded."},
}


def create_app(workspace: Workspace, host: str = "127.0.0.1", token: str | None = None) -> FastAPI:
    """The service for an address. Any but loopback needs a token; a token, once set, is needed on any."""
    if (token or not is_loopback(host)) and len(token or "") < MIN_TOKEN:
        raise UsageError(
            f"Set {TOKEN_VARIABLE} to a secret of at least {MIN_TOKEN} characters. "
            "Only a service on 127.0.0.1 may go without one."
        )
    # One thread decodes and scores: memory then holds one request's pictures, and the event loop stays free.
    scorer, worker = Scorer(workspace), ThreadPoolExecutor(1)

    async def work(function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(worker.submit(function, *arguments))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with worker:
            worker.submit(scorer.model)
            yield

    app = FastAPI(title="Fauxlens", version=version("fauxlens"), lifespan=lifespan, redoc_url=None)
    app.add_middleware(_BodyLimit)
    app.add_middleware(Guard, check=partial(_check, token))
    app.add_exception_handler(FauxlensError, lambda _, error: JSONResponse({"detail": str(error)}, 503))
    app.add_exception_handler(RequestValidationError, _no_file)
    signed = [Depends(HTTPBearer(auto_error=False))] if token else []  # only so that /docs asks for it

    @app.get("/health")
    async def health() -> dict[str, str | bool]:
        """Answers at once, whatever is being scored."""
        return {"status": "ok", "model_loaded": scorer.loaded}

    @app.get("/model", dependencies=signed, responses={503: _STATUSES[503]})
    async def model() -> dict[str, Any]:
        """The model that `/predict` uses now: the champion, or the starter while there is none."""
        current = await work(scorer.model)
        return {"model": current.name, **current.card.model_dump(mode="json", exclude={"history"})}

    @app.post("/predict", dependencies=signed, responses=_STATUSES)
    async def predict(
        request: Request,
        file: Annotated[list[UploadFile] | None, File(description="One image, or several.")] = None,
        files: Annotated[
            list[UploadFile] | None, File(description="The same, but always gives a list.")
        ] = None,
    ) -> Answer | list[Answer]:
        """One `file` gives an object, or an error status. Several give a list, each with its own `status`."""
        if not (uploads := [*(file or ()), *(files or ())]):
            multipart = request.headers.get("content-type", "").startswith("multipart/form-data")
            raise HTTPException(400 if multipart else 415, _USAGE)
        answers = await work(scorer.score, uploads)
        if files or len(answers) > 1:
            return answers
        if answers[0].status != 200:
            raise HTTPException(answers[0].status, answers[0].reason)
        return answers[0]

    return app


_USAGE = "Send a multipart form with an image in the field `file`: curl -F file=@photo.jpg"


def _no_file(_request: Request, _error: Exception) -> JSONResponse:
    return JSONResponse({"detail": _USAGE}, 400)


def _check(token: str | None, scope: Scope) -> Refusal | None:
    if not token:
        return foreign_host(scope) or foreign_origin(scope)
    scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
    right = scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), token.encode())
    return None if right or scope["path"] in _OPEN else Refusal(401, "Send `Authorization: Bearer TOKEN`.")


@dataclass(frozen=True)
class _BodyLimit:
    """Stops reading a body at the limit, whatever length it declared."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            if int(Headers(scope=scope).get("content-length", 0)) > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self.app(scope, counted if scope["type"] == "http" else receive, send)
