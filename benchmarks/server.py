"""A running workbench, for the benchmarks and the browser tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from core.api import launch


@contextmanager
def workbench(workspace: Path, **environment: str) -> Iterator[tuple[str, psutil.Process]]:
    """Yield its address and its process once it answers."""
    with launch.workbench(workspace, **environment) as (url, pid):
        yield url, psutil.Process(pid)
