"""`score` with the starter, or `run`, as a whole process beside another checkout such as an earlier release.

    python -m benchmarks.score_speed DATA/field/real OTHER_CHECKOUT [--images 200] [--no-bfloat16]
    python -m benchmarks.score_speed DATA/field OTHER_CHECKOUT --run

`score` is timed on one image of the folder, and then on all of them. `run` starts with an empty workspace.
Weights must have been downloaded already.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import header, row
from core.datasets.scan import scan
from core.wording import counted

COMMAND = "from core.cli.main import main; main()"
# torch then computes as on a processor without bfloat16. onnxruntime does not use it in any case.
NO_BFLOAT16 = "import torch; torch.cpu._is_avx512_bf16_supported = lambda: False; "


def timed(checkout: Path, code: str, arguments: Sequence[str | Path]) -> tuple[float, float]:
    """Seconds on the clock, and processor seconds."""
    with TemporaryDirectory() as empty:
        before, started = os.times(), time.perf_counter()
        command = [sys.executable, "-c", code, "--workspace", empty, *arguments, "--json"]
        subprocess.run(command, cwd=checkout, check=True, capture_output=True)
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--run", action="store_true", help="time `run` instead of `score`")
    parser.add_argument("--images", type=int, help="score a random sample of this size")
    parser.add_argument("--no-bfloat16", action="store_true", help="switch it off in the other checkout")
    parser.add_argument("--repeats", type=int, default=3, help="of the single image")
    options = parser.parse_args()
    folder = options.folder.resolve()
    files = sorted(found.path for found in scan([folder]))
    many = random.Random(0).sample(files, options.images) if options.images else [folder]
    scoring = [
        ("`score` of one image", ["score", files[0]], options.repeats),
        (f"`score` of {counted(options.images or len(files), 'image')}", ["score", *many], 1),
    ]
    sides = (Path(__file__).parents[1], COMMAND), (options.other, NO_BFLOAT16 * options.no_bfloat16 + COMMAND)
    timed(*sides[0], ["score", files[0]])  # converts the weights, if this is their first use
    header("Command", "Seconds", "Other", "Ratio", "Processor seconds", "Other", "Ratio")
    for title, arguments, repeats in [("`run`", ["run", folder], 1)] if options.run else scoring:
        runs = [(*timed(*sides[0], arguments), *timed(*sides[1], arguments)) for _ in range(repeats)]
        clock, used, other_clock, other_used = map(statistics.median, zip(*runs, strict=True))
        figures = clock, other_clock, other_clock / clock, used, other_used, other_used / used
        row(title, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
