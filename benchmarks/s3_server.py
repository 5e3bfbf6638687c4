"""moto's S3 server on loopback, for the benchmark and the tests of object storage."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock, Thread
from typing import Any
from unittest.mock import patch

from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from core.storage import s3

KEY_ID, SECRET = "dummy-key-id", "dummy/secret"
_application = cache(lambda: create_backend_app("s3"))


class S3Server:
    """One bucket, whose objects outlast a stop of the server. It records each request."""

    def __init__(self) -> None:
        self.bucket = f"images-{uuid.uuid4().hex[:8]}"
        self.url = f"s3://{self.bucket}"
        self.page_size = 1000
        self.latency = 0.0
        self.requests: list[tuple[str, str]] = []
        """The kind of each, which is LIST or its method, and its key or prefix."""
        self.intercept: Callable[[str, str], Response | None] = lambda kind, key: None
        """Sees each request first, and may answer it."""
        self._store = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._store.create_bucket(self.bucket, "us-east-1")
        self._application = _application()
        self._server: Any = None
        self._one_at_a_time = Lock()

    def put(self, key: str, data: bytes, **options: str) -> None:
        self._store.put_object(self.bucket, key, data, **options)

    def put_folder(self, folder: Path, prefix: str) -> str:
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder).as_posix()}", path.read_bytes())
        return f"{self.url}/{prefix}"

    def delete(self, key: str) -> None:
        self._store.delete_object(self.bucket, key)

    def start(self) -> None:
        """Listen on a free port, and point this process and its later children there."""
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{self._server.port}"
        s3._connect.cache_clear()

    def stop(self) -> None:
        """Close the port. Requests that were accepted already are dropped."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.socket.close()

    def _answer(self, environ: dict[str, Any], start_response: Any) -> Any:
        request = Request(environ, shallow=True)
        kind, key = request.method, request.path.removeprefix(f"/{self.bucket}/")
        if "list-type" in request.args:
            kind, key = "LIST", request.args.get("prefix", "")
            environ["QUERY_STRING"] += f"&max-keys={self.page_size}"
        self.requests.append((kind, key))
        time.sleep(self.latency)
        response = self.intercept(kind, key)
        if self._server is None:
            environ["werkzeug.socket"].shutdown(2)
            raise ConnectionAbortedError
        with self._one_at_a_time:
            return (response or self._application)(environ, start_response)


@contextmanager
def s3_server() -> Iterator[S3Server]:
    """While it runs, botocore sees only this server and dummy credentials, and asks no metadata service."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    own = ("AWS_", "FSSPEC_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)} | {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull),
    }
    with patch.dict(os.environ, environment, clear=True):
        (server := S3Server()).start()
        try:
            yield server
        finally:
            server.stop()
