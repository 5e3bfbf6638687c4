"""What `make run` does after the install: how soon Home shows an image, and how soon the flow ends.

    python -m benchmarks.first_run [FOLDER] [--download]

Without FOLDER it builds the demo. It needs Chromium on PATH. With `--download` the weights are downloaded
again; otherwise they are only converted again.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from huggingface_hub.constants import HF_HOME

from benchmarks.measure import header, row
from benchmarks.server import browser_page, started
from core.workspace import WORKSPACE_VARIABLE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="*")
    parser.add_argument("--download", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, browser_page() as page:
        os.environ["XDG_CACHE_HOME"], os.environ[WORKSPACE_VARIABLE] = scratch, f"{scratch}/workspace"
        os.environ["HF_HOME"] = f"{scratch}/weights" if options.download else HF_HOME
        page.set_default_timeout(3_600_000)
        header("Home shows", "Seconds after `fauxlens start`")
        began = time.perf_counter()
        with started(*options.folder) as url:
            page.goto(url)
            for title, shown in {
                "the job's progress": "document.body.innerText.includes('It carries on')",
                "an image": "document.querySelector('.gallery img')?.naturalWidth",
                "the shortcut audit": "document.body.innerText.includes('File properties:')",
                "that the job has ended": r"/: done\.| failed\./.test(document.body.innerText)",
            }.items():
                page.wait_for_function(shown, polling=200)
                row(title, f"{time.perf_counter() - began:.1f}")
            page.get_by_text("The champion, ").wait_for(timeout=60_000)


if __name__ == "__main__":
    main()
