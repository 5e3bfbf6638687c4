"""Users' SQL: strictly read-only, and limited in time, rows and memory."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from tempfile import TemporaryFile
from typing import Any

from core.errors import FauxlensError
from core.manifest import sql_worker
from core.manifest.read_only import readable_manifest
from core.workspace import Workspace

SECONDS = 30.0
RESULT_BYTES = 1 << 30  # every column of v_images for a million images is about half of this


@dataclass(frozen=True)
class Result:
    columns: list[str]
    """Distinct: a repeated name gets a number."""
    rows: Iterator[list[Any]]
    truncated: bool
    """The query has more rows than the limit."""


@contextmanager
def query(
    workspace: Workspace, sql: str, limit: int, seconds: float = SECONDS, size: int = RESULT_BYTES
) -> Iterator[Result]:
    """Run one statement to its end. Its rows wait in a temporary file, to be read inside the block."""
    request = {"sql": sql, "rows": limit + 1, "seconds": seconds, "size": size}
    with TemporaryFile() as lines:
        with readable_manifest(workspace) as uri:
            worker = subprocess.run(
                [sys.executable, "-I", "-S", "-X", "utf8", sql_worker.__file__],
                input=json.dumps(request | {"uri": uri}),
                stdout=lines,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
        if worker.returncode == sql_worker.OUT_OF_TIME:
            raise FauxlensError(f"The query was stopped after {seconds:g} s. Narrow it, or add a LIMIT.")
        if worker.returncode:
            raise FauxlensError(f"The query failed: {worker.stderr.strip().rstrip('.')}.")
        lines.seek(0)
        truncated = sum(1 for _ in lines) > limit + 1
        lines.seek(0)
        yield Result(_distinct(json.loads(next(lines))), map(json.loads, islice(lines, limit)), truncated)


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        candidates = (name if n == 1 else f"{name}_{n}" for n in range(1, len(names) + 2))
        distinct.append(next(candidate for candidate in candidates if candidate not in distinct))
    return distinct
