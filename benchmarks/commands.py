"""Every command as a whole process, every endpoint of `serve`, and every call of the Python API.

    python -m benchmarks.commands FOLDER [--images N] [--workspace DIR] [--quick] [--only PATTERN]

FOLDER has JPEG files in `real/` and `fake/`. If DIR holds a workspace, `run` must have made it from FOLDER;
otherwise `run` makes it first, from a cold cache. The rest works on a copy. Download the weights first.
"""

import argparse
import csv
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from typer.main import get_command

from benchmarks.inputs import sample
from benchmarks.measure import Measured, fauxlens, header, row
from benchmarks.server import service, workbench
from core.cli.main import app
from core.cli.monitor import ALERT_STATUS
from core.workspace import Workspace

# In this order: later ones use what earlier ones make. `--quick` leaves out those with a star, which run a
# network on many images.
COMMANDS = """
--help
run {folder}
retrain
monitor
ingest
dedupe
split
evaluate
evaluate --by generator
sql 'SELECT generator, avg(probability) FROM v_predictions GROUP BY 1'
score {image}
index
search 'a dog on a beach'
search --like {image}
* explain {image} --output {scratch}/case.html
audit shortcuts
audit labels
audit lightness
audit themes
audit update
audit generators
* audit formats
* audit robustness
report --output {scratch}/report.html
match
export {scratch}/manifest.csv
train --seed 1
audit compare auto-2 auto-1
models list
models show
models verify
models promote auto-2
models rollback
models release
models calibrate --threshold fpr:0.05
models delete auto-2
models export champion {scratch}/detector.onnx
models add own --python {scratch}/detector.py:score
models import {scratch}/checkpoint.pth
import-predictions {scratch}/scores.csv --name vendor
review import {scratch}/decisions.csv
review summary
review export {scratch}/exported.csv
review undo {action}
review map
download
check
backup {scratch}/backups
restore {backup}
prune
forget {image} --yes
relink {folder} {scratch}/moved
"""
TIMED_APART = {"ui", "serve", "start", "demo"}  # the last two by `benchmarks.first_run`
REQUESTS = 20


def write_inputs(folder: Path, scratch: Path) -> dict[str, object]:
    """Write the files that the commands read, and return what fills the gaps in `COMMANDS`."""
    images, chance = sorted(folder.rglob("*.jpg")), random.Random(0)
    tables = {
        "scores.csv": [("path", "probability"), *((path, chance.random()) for path in images)],
        "decisions.csv": [("path", "decision"), *((path, "exclude") for path in images[::20])],
    }
    for name, rows in tables.items():
        with (scratch / name).open("w", newline="") as table:
            csv.writer(table).writerows(rows)
    (scratch / "detector.py").write_text(
        "def score(images):\n    return [i.getpixel((0, 0))[0] / 255 for i in images]\n"
    )
    return {"folder": folder, "scratch": scratch, "image": images[-1]}


def write_checkpoint(path: str) -> None:
    """One of Synthetic Sight's shape, with random weights."""
    import torch
    from torch import nn
    from torchvision.models import resnet50

    network = resnet50()
    network.fc = nn.Sequential(
        nn.Linear(2048, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, 1)
    )
    facts = {"label_convention": {"Real": 0, "Fake": 1}, "image_size": 224, "decision_threshold": 0.5}
    head = {"hidden_units": 256, "dropout": 0.3}
    torch.save({"model_state_dict": network.state_dict(), "head_configuration": head, **facts}, path)


def show(title: str, run: Measured) -> None:
    row(title, f"{run.seconds:.2f}", f"{run.processor_seconds:.2f}", f"{run.megabytes:,.0f}")


def time_commands(workspace: Path, commands: list[str], places: dict[str, object]) -> None:
    for command in commands:
        arguments = [word.format(**places) for word in shlex.split(command)]
        if arguments[0] == "relink":
            shutil.copytree(*arguments[1:])
        if arguments[:2] == ["models", "import"]:
            write_checkpoint(arguments[2])
        where = workspace.with_name("restored") if arguments[0] == "restore" else workspace
        run = fauxlens(where, *arguments, allowed=ALERT_STATUS * (command == "monitor"))
        if action := re.search(r"import-[\w-]+", run.output):
            places["action"] = action[0]
        if arguments[0] == "backup":
            places["backup"] = max(Path(arguments[1]).iterdir())
        show(
            "`" + re.sub(r"{(\w+)}", lambda gap: gap[1].upper(), command.replace("{scratch}/", "")) + "`", run
        )


def start_row(command: str, began: float, server: psutil.Process) -> None:
    seconds, processor = time.perf_counter() - began, sum(server.cpu_times()[:2])
    row(f"`{command}` starts", f"{1000 * seconds:,.0f}", "", f"{1000 * processor:,.0f}")


def time_servers(workspace: Path, images: list[Path]) -> None:
    header("Server", "First, ms", "Median, ms", "Processor ms each")
    began = time.perf_counter()
    with workbench(workspace) as (_, server):
        start_row("ui", began, server)
    began = time.perf_counter()
    with service(workspace) as (client, server):
        start_row("serve", began, server)
        gets = [("GET", path, 0) for path in ("/health", "/model", "/metrics", "/docs", "/openapi.json")]
        for method, path, count in (*gets, ("POST", "/predict", 1), ("POST", "/predict", 4)):
            waits, used = [], []
            for number in range(REQUESTS + 1):
                files = [("file", image.read_bytes()) for image in images[number : number + count]]
                waits.append(
                    client.request(method, path, files=files).raise_for_status().elapsed.total_seconds()
                )
                used.append(sum(server.cpu_times()[:2]))
            figures = waits[0], statistics.median(waits), (used[-1] - used[0]) / REQUESTS
            row(f"`{method} {path}`" + f" of {count}" * bool(count), *(f"{1000 * s:,.0f}" for s in figures))


def command_names(group: object, prefix: str = "") -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (
            command_names(command, f"{prefix}{name} ") if hasattr(command, "commands") else [prefix + name]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, help="use only this many of the folder's images")
    parser.add_argument("--workspace", type=Path, help="a workspace to copy, or where to keep the new one")
    parser.add_argument("--quick", action="store_true", help="leave out what runs a network on many images")
    parser.add_argument("--only", default="", help="a pattern for the start of commands, `serve` or `python`")
    options = parser.parse_args()
    listed = {line.removeprefix("* "): line.startswith("*") for line in COMMANDS.strip().splitlines()}
    chosen = [c for c, slow in listed.items() if re.match(options.only, c) and not (slow and options.quick)]
    with tempfile.TemporaryDirectory() as temporary:
        scratch, folder = Path(temporary).resolve(), options.folder.resolve()
        if options.images:
            folder = sample(folder, scratch / "images", options.images)
        original, images = options.workspace or scratch / "original", sorted(folder.rglob("*.jpg"))
        header(f"Command, on {len(images):,} images", "Seconds", "Processor seconds", "Peak MB")
        if not Workspace(original).exists():
            show("`run FOLDER`, cold cache", fauxlens(original, "run", folder))
        time_commands(shutil.copytree(original, scratch / "commands"), chosen, write_inputs(folder, scratch))
        if re.match(options.only, "serve"):
            time_servers(shutil.copytree(original, scratch / "servers"), images)
        if re.match(options.only, "python"):
            copy, quick = shutil.copytree(original, scratch / "python"), ["--quick"] * options.quick
            subprocess.run([sys.executable, "-m", "benchmarks.python_calls", copy, *quick], check=True)
    names = set(command_names(get_command(app))) - TIMED_APART
    missing = [name for name in names if not any(f"{c} ".startswith(f"{name} ") for c in listed)]
    print("\nCommands that this benchmark lacks:", ", ".join(sorted(missing)) or "none")


if __name__ == "__main__":
    main()
