"""The process behind a background job: `python -m core.cli.job FOLDER ARGS...`."""

import sys
from pathlib import Path

from core.cli.main import main
from core.pipeline.jobs import reporting

if __name__ == "__main__":
    with reporting(Path(sys.argv.pop(1))):
        main()
