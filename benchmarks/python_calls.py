"""Every call of the Python API, in one process. A call's time includes what it is the first to import.

    python -m benchmarks.python_calls WORKSPACE [--quick]

It changes WORKSPACE, so `benchmarks.commands` runs it on a copy.
"""

import argparse
import io
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

from benchmarks.measure import header, row

# Statements, run in this order. `--quick` leaves out those with a star, which run a network on many images.
CALLS = """
import fauxlens
workspace = fauxlens.open(path)
images = workspace.images()
workspace.images(split="test", model="champion")._repr_html_()
workspace.sql("SELECT * FROM v_predictions")
workspace.ingest()
workspace.split()
workspace.run()
result = workspace.evaluate()
result.charts
result._repr_html_()
workspace.evaluate(by="generator")
workspace.search("a dog on a beach")
workspace.search(like=images.path[0])
workspace.embeddings()
workspace.load_model().score(images.path[0])
fauxlens.load_model("starter").score(images.path[:20])
workspace.audits.shortcuts()
workspace.audits.labels()
workspace.audits.lightness()
workspace.audits.generators()
* workspace.audits.robustness(limit=20)
trained = workspace.train(seed=1)
workspace.audits.compare(trained)
workspace.promote(trained)
workspace.add_model("own", lambda images: [image.getpixel((0, 0))[0] / 255 for image in images])
action = workspace.decide(images[:100], "exclude")
workspace.undo(action)
workspace.review(images[:100])
fauxlens.demo_images(scratch / "demo")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    header("Python call", "Seconds", "Processor seconds")
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        names = {"path": options.workspace, "scratch": Path(scratch)}
        for line in CALLS.strip().splitlines():
            if not (options.quick and line.startswith("*")):
                began, used, call = time.perf_counter(), time.process_time(), line.removeprefix("* ")
                exec(call, names)
                row(f"`{call}`", f"{time.perf_counter() - began:.2f}", f"{time.process_time() - used:.2f}")


if __name__ == "__main__":
    main()
