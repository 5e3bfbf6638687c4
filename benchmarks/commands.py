"""Every command that needs no network, as a whole process, starting from a cold cache.

    python -m benchmarks.commands FOLDER [--workspace DIR]

FOLDER has `real/` and `fake/`. Weights must have been downloaded already.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.measure import fauxlens, header, row

QUICK = 1.5  # seconds; a command this short is run five times, and the median is given


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workspace", type=Path, help="a new folder in which to keep the workspace")
    parser.add_argument("--run-only", action="store_true", help="stop after `run`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, workspace = options.folder.resolve(), options.workspace or Path(scratch, "workspace")
        places = {
            "FOLDER": folder,
            "IMAGE": next((folder / "real").rglob("*.*")),
            "TABLE": f"{scratch}/out.csv",
        }
        places["QUERY"] = "SELECT generator, avg(probability) FROM v_predictions GROUP BY 1"
        later = (
            *(
                "run FOLDER",
                "retrain",
                "--help",
                "sql QUERY",
                "ingest",
                "dedupe",
                "split",
                "train",
                "evaluate",
            ),
            *("score IMAGE", "audit shortcuts", "audit labels", "audit lightness", "audit generators"),
            *(
                "audit robustness",
                "report",
                "export TABLE",
                "models list",
                "models verify",
                "check",
                "backup",
            ),
            "prune",
        )
        header(f"Command, on {folder.name}", "Seconds", "Peak MB")
        for number, command in enumerate(("run FOLDER", *(() if options.run_only else later))):
            arguments = [places.get(word, word) for word in command.split()]
            runs = [fauxlens(workspace, *arguments)]
            if runs[0].seconds < QUICK and command in ("--help", "sql QUERY", "retrain"):
                runs += [fauxlens(workspace, *arguments) for _ in range(4)]
            title = f"`{command}`" + (", cold cache" if number == 0 else "")
            row(title, f"{statistics.median(run.seconds for run in runs):.2f}", f"{runs[0].megabytes:,.0f}")


if __name__ == "__main__":
    main()
