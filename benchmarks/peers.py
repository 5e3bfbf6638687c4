"""Reading a folder and finding its duplicates by hash, beside imagededup and CleanVision.

    python -m benchmarks.peers FOLDER...

The peers are installed in an environment of their own, and run with their defaults. Each tool times itself
once its imports are done; its workers' start is included. Small inputs take the best of three.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import header, measure, row

PEERS = ("imagededup==0.3.3.post2", "cleanvision==0.3.7", "torch==2.14.1", "torchvision==0.29.1")
OURS = (
    "import core.datasets.tables, core.imaging.provenance, pandas;"
    "import alembic.command, core.curation.duplicates.confirmation; from core.workspace import Workspace;"
    "from core.datasets.ingest import ingest; from core.curation.duplicates.dedupe import dedupe",
    "w = Workspace(Path(sys.argv[2])); ingest(w, [sys.argv[1]]); dedupe(w, hashes_only=True)",
)
THEIRS = {
    "imagededup": (
        "from imagededup.methods import PHash",
        "PHash(verbose=False).find_duplicates(image_dir=sys.argv[1], recursive=True)",
    ),
    "CleanVision": (
        "from cleanvision import Imagelab",
        "Imagelab(sys.argv[1]).find_issues({'exact_duplicates': {}, 'near_duplicates': {}})",
    ),
}
TIMED = (
    "import sys, time; from pathlib import Path; {};"
    "started = time.perf_counter(); {}; print('', time.perf_counter() - started)"
)


def installed(environment: Path, packages: tuple[str, ...]) -> Path:
    """The Python of a virtual environment that has these packages."""
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def timed(python: object, code: tuple[str, str], *arguments: object, limit: float) -> tuple[float, str]:
    """Seconds of work, and a table's cell."""
    run = measure(python, "-c", TIMED.format(*code), *arguments, limit=limit)
    if not run.finished:
        return limit, f"over {limit:.0f} s"
    seconds = float(run.output.split()[-1])
    return seconds, f"{seconds:.2f} s ({run.seconds:.1f} s whole, {run.megabytes:,.0f} MB)"


def compare(folder: Path, python: Path, limit: float) -> None:
    files = sum(path.is_file() for path in folder.rglob("*") if path.suffix != ".csv")
    rounds = []
    for _ in range(3 if files < 10_000 else 1):
        with tempfile.TemporaryDirectory() as workspace:
            first, again = (timed(sys.executable, OURS, folder, workspace, limit=limit) for _ in range(2))
        rounds.append([first, again, *(timed(python, code, folder, limit=limit) for code in THEIRS.values())])
    first, again, *peers = (min(column) for column in zip(*rounds, strict=True))
    ratio = ("over " if min(peers)[0] == limit else "") + f"{min(peers)[0] / first[0]:.1f}×"
    row(f"{folder.name}, {files:,}", first[1], *(cell for _, cell in peers), ratio, f"{again[0]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--environment", type=Path, default=Path(__file__).with_name(".peers"))
    parser.add_argument("--limit", type=float, default=200, help="seconds after which a tool is stopped")
    options = parser.parse_args()
    python = installed(options.environment, PEERS)
    header("Files", "Fauxlens", *THEIRS, "Against the faster", "Fauxlens again")
    for folder in options.folders:
        compare(folder, python, options.limit)


if __name__ == "__main__":
    main()
