"""How time and memory grow from a tenth of a folder of real files to all of it.

    python -m benchmarks.real_files SMALL WORKSPACES ingest dedupe split
    python -m benchmarks.real_files PHOTOS WORKSPACES run

`benchmarks.mosaic_files` makes the folders. Each command is a process of its own. A step lasts until the
command reports the next one, and its figures include the workers. The workspaces are kept.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.sharedctypes import SynchronizedString
from pathlib import Path

import psutil

from benchmarks.edited_copies import clusters
from benchmarks.measure import header, row
from benchmarks.mosaic_files import COPY_SUFFIX
from core.stats.rates import wilson
from core.workspace import Workspace

SHORTEST_STEP = 0.01  # of its command's processor time; shorter steps get no row
TITLE_BYTES = 200


@dataclass
class Cost:
    processor_seconds: float = 0
    seconds: float = 0
    megabytes: float = 0


def command(arguments: list[str], step: SynchronizedString) -> None:
    """Run `fauxlens` with these arguments, and keep the title of its current step in `step`."""
    from core.cli.main import main
    from core.progress import listening

    def note(title: str, done: int, total: int | None) -> None:
        if not title.endswith("."):  # a sentence is a message, not a step
            step.value = title.partition(" (")[0].encode()[:TITLE_BYTES]

    sys.argv[1:], sys.stdout = arguments, sys.stderr
    with listening(note):
        main()


def costs(arguments: list[str]) -> dict[str, Cost]:
    """The cost of a whole command, then of each step. They are sampled twice a second."""
    context = get_context("spawn")
    step = context.Array("c", TITLE_BYTES + 1)
    process = context.Process(target=command, args=(arguments, step))
    process.start()
    name, found, parent = f"`{arguments[2]}`", defaultdict(Cost), psutil.Process(process.pid)
    used, clock = 0.0, time.perf_counter()
    used_by: dict[psutil.Process, float] = {}  # it keeps the time of workers that have ended
    while process.is_alive():
        time.sleep(0.5)
        with suppress(psutil.Error):
            family = [parent, *parent.children(recursive=True)]
            megabytes = sum(member.memory_info().rss for member in family) / 1e6
            used_by |= {member: sum(member.cpu_times()[:2]) for member in family}
            now_used, now = sum(used_by.values()), time.perf_counter()
            for cost in found[name], found[f"{name}: {step.value.decode(errors='ignore') or 'Starting'}"]:
                cost.processor_seconds += now_used - used
                cost.seconds += now - clock
                cost.megabytes = max(cost.megabytes, megabytes)
            used, clock = now_used, now
    if process.exitcode:
        sys.exit(f"{name} failed.")
    return {title: cost for title, cost in found.items() if cost.processor_seconds >= SHORTEST_STEP * used}


def report_copies(workspace: Workspace) -> None:
    cluster = clusters(workspace)
    original = {path: path.replace(COPY_SUFFIX, ".jpg") for path in cluster}
    found = [cluster[path] == cluster[original[path]] for path in cluster if path != original[path]]
    distinct = Counter(cluster[path] for path in set(original.values()))
    print(f"\n{len(cluster):,} files. Planted copies found: {wilson(sum(found), len(found))}.")
    print(f"Clusters that join different pictures: {sum(size > 1 for size in distinct.values()):,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workspaces", type=Path, help="a folder for the workspaces `tenth` and `whole`")
    parser.add_argument("commands", nargs="+", metavar="command")
    parser.add_argument("--only", choices=("tenth", "whole"))
    arguments = parser.parse_args()
    for size, folder in (("tenth", arguments.folder / "part-0"), ("whole", arguments.folder)):
        if arguments.only not in (None, size):
            continue
        workspace = (arguments.workspaces / size).resolve()
        header(f"Step, {size}", "Processor seconds", "Seconds", "Peak MB")
        for name in arguments.commands:
            paths = [str(folder)] if name in ("ingest", "run") else []
            for title, cost in costs(["--workspace", str(workspace), name, *paths]).items():
                row(title, f"{cost.processor_seconds:,.1f}", f"{cost.seconds:,.1f}", f"{cost.megabytes:,.0f}")
        report_copies(Workspace(workspace))


if __name__ == "__main__":
    main()
