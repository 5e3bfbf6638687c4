"""The scoring service: `/health`, `/model`, `/metrics` and `/predict`."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.api.access import Guard, Refusal, foreign_host, foreign_origin, is_loopback
from core.api.metrics import ServiceMetrics, TimedRequests
from core.api.scorer import MAX_MEGAPIXELS, Answer, Scorer
from core.detectors.added.detector import DetectorError
from core.errors import FauxlensError, UsageError
from core.workspace import Workspace

TOKEN_VARIABLE = "FAUXLENS_TOKEN"
MIN_TOKEN = 16
MAX_BODY_BYTES = 50 << 20
_TOO_LARGE = "The request is over the limit of 50 MB."
_OPEN = ("/health", "/docs", "/openapi.json")  # for probes and browsers; they tell nothing of the workspace
_DOCS_FILES = "/docs/static"
_STATUSES: dict[int | str, dict[str, Any]] = {
    400: {"description": "The image is empty or damaged."},
    413: {"description": "Over 50 MB in all, or over the service's limit of megapixels."},
    415: {"description": "Not an image, or not a multipart form."},
    500: {"description": "A detector that was added from elsewhere failed on this request."},
    503: {"description": "No model can be loaded."},
}


def create_app(
    workspace: Workspace,
    host: str = "127.0.0.1",
    token: str | None = None,
    *,
    model: str | None = None,
    max_megapixels: int = MAX_MEGAPIXELS,
) -> FastAPI:
    """The service for an address. Any but loopback needs a token; a token, once set, is needed on any."""
    if (token or not is_loopback(host)) and len(token or "") < MIN_TOKEN:
        raise UsageError(
            f"Set {TOKEN_VARIABLE} to a secret of at least {MIN_TOKEN} characters. "
            "Only a service on 127.0.0.1 may go without one."
        )
    scorer, metrics = Scorer(workspace, model, max_megapixels), ServiceMetrics(workspace)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(scorer):
            scorer.model()
            yield

    app = FastAPIOffline(
        title="Fauxlens",
        version=version("fauxlens"),
        lifespan=lifespan,
        redoc_url=None,
        static_url=_DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},  # else the page sends its address to swagger.io
    )
    app.add_middleware(_BodyLimit)
    app.add_middleware(Guard, check=partial(_check, token))
    app.add_middleware(TimedRequests, metrics=metrics)
    app.add_exception_handler(FauxlensError, lambda _, error: JSONResponse({"detail": str(error)}, 503))
    app.add_exception_handler(DetectorError, lambda _, error: JSONResponse({"detail": str(error)}, 500))
    app.add_exception_handler(RequestValidationError, _no_file)
    signed = [Depends(HTTPBearer(auto_error=False))] if token else []  # only so that /docs asks for it

    app.get("/metrics", dependencies=signed, name="metrics")(metrics.response)

    @app.get("/health")
    async def health() -> dict[str, str | bool]:
        """Answers at once, whatever is being scored."""
        return {"status": "ok", "model_loaded": scorer.loaded}

    @app.get("/model", dependencies=signed, responses={503: _STATUSES[503]})
    async def current_model() -> dict[str, Any]:
        """The model that `/predict` uses now: the one named at start, the champion, or else the starter."""
        current = await asyncio.wrap_future(scorer.model())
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
        answers = await asyncio.wrap_future(scorer.score(uploads))
        metrics.count(answers)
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
    is_open = scope["path"] in _OPEN or scope["path"].startswith(f"{_DOCS_FILES}/")
    return None if right or is_open else Refusal(401, "Send `Authorization: Bearer TOKEN`.")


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
