"""`score` with the starter, as a whole process, beside another checkout such as an earlier release.

    python -m benchmarks.score_speed DATA/field/real OTHER_CHECKOUT [--no-bfloat16]

It scores one image of the folder, and then all of them. Weights must have been downloaded already.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import header, row

COMMAND = "from core.cli.main import main; main()"
# torch then computes as on a processor without bfloat16. onnxruntime does not use it in any case.
NO_BFLOAT16 = "import torch; torch.cpu._is_avx512_bf16_supported = lambda: False; "


def timed(checkout: Path, code: str, images: Path) -> tuple[float, float]:
    """Seconds on the clock, and processor seconds."""
    with TemporaryDirectory() as empty:
        before, started = os.times(), time.perf_counter()
        command = [sys.executable, "-c", code, "--workspace", empty, "score", str(images), "--json"]
        subprocess.run(command, cwd=checkout, check=True, capture_output=True)
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--no-bfloat16", action="store_true", help="switch it off in the other checkout")
    parser.add_argument("--repeats", type=int, default=3, help="of the single image")
    options = parser.parse_args()
    files = sorted(path for path in options.folder.resolve().rglob("*") if path.is_file())
    sides = (Path(__file__).parents[1], COMMAND), (options.other, NO_BFLOAT16 * options.no_bfloat16 + COMMAND)
    timed(*sides[0], files[0])  # converts the weights, if this is their first use
    header("Images", "Seconds", "Other", "Processor seconds", "Other", "Ratio of processor seconds")
    for count, images, repeats in (1, files[0], options.repeats), (len(files), options.folder.resolve(), 1):
        runs = [(*timed(*sides[0], images), *timed(*sides[1], images)) for _ in range(repeats)]
        clock, used, other_clock, other_used = map(statistics.median, zip(*runs, strict=True))
        row(count, *(f"{x:.2f}" for x in (clock, other_clock, used, other_used, other_used / used)))


if __name__ == "__main__":
    main()
