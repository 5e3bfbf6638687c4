"""Time and peak memory of a whole process with its workers, and rows of a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """The most resident memory that the process and its workers held together, sampled ten times a second."""
    output: str
    finished: bool
    processor_seconds: float


def measure(*command: object, limit: float = 3600, allowed: int = 0) -> Measured:
    """Run a command to its end, or until `limit` seconds have passed. It may exit with 0 or `allowed`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        started, used, peak = time.perf_counter(), _children_time(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=log)
        family, sampled = [process], -1.0
        while process.poll() is None and (elapsed := time.perf_counter() - started) < limit:
            if elapsed - sampled > 0.1:
                with suppress(psutil.Error):
                    family, sampled = [process, *process.children(recursive=True)], elapsed
                    peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        seconds, status = time.perf_counter() - started, process.poll()
        for member in family if status is None else ():
            with suppress(psutil.Error):
                member.kill()
        log.seek(0)
        output.seek(0)
        if status and status != allowed:
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read()[-3000:]}")
        return Measured(seconds, peak / 1e6, output.read(), status is not None, _children_time() - used)


def _children_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def fauxlens(workspace: Path, *arguments: object, allowed: int = 0) -> Measured:
    return measure(
        sys.executable, "-m", "core.cli.main", "--workspace", workspace, *arguments, allowed=allowed
    )


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
