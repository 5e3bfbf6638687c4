"""A week of changes to a copy of a labelled folder, with `retrain` and `check` after each day.

    python -m benchmarks.week FOLDER

FOLDER has `real/<source>/` and `fake/<generator>/` with JPEGs, as `field` does. It is not changed.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.measure import header, row
from benchmarks.retraining import rows
from core.manifest.decisions import decide
from core.workspace import Workspace

ARRIVALS = 70  # images kept back, which arrive in the inbox during the week
SPLITS = "SELECT picture_id, max(split) FROM v_images WHERE split IS NOT NULL GROUP BY 1"


def command(workspace: Workspace, *arguments: object) -> tuple[int, dict]:
    line = [sys.executable, "-m", "core.cli.main", "--workspace", workspace.root, *arguments, "--json"]
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout or "{}")


def changes(workspace: Workspace, images: Path, inbox: Path, arrivals: list[Path]) -> Iterator[str]:
    """Make one day's changes at a time, and name them."""
    draw = random.Random(0)

    def some(count: int) -> list[Path]:
        return draw.sample(sorted(images.rglob("*.jpg")), count)

    for path in images.rglob("*.jpg"):
        data = path.read_bytes()
        path.write_bytes(data[:2] + b"\xff\xfe\x00\x08tagged" + data[2:])
    yield "every file gets a JPEG comment"

    for path in some(200):
        Image.open(path).save(path.with_suffix(".png"), compress_level=1)
        path.unlink()
    yield "200 files are converted to PNG"

    for path in some(60):
        Image.open(path).save(path.with_stem(f"{path.stem}-again"), quality=70)
        path.unlink()
    yield "60 files are replaced by lossy copies"

    truth = {}
    for number, path in enumerate(arrivals[:40]):
        truth[shutil.copy(path, inbox / f"{number}.jpg").as_posix()] = path.parts[-3]
    command(workspace, "ingest")
    for image, picture, path in rows(
        workspace.manifest_path, "SELECT image_id, picture_id, path FROM v_images"
    ):
        if path in truth:
            decide(workspace, {image: picture}, truth[path], "benchmark", "flagged", picked="score")
    yield "40 uploads arrive and are reviewed"

    for path in inbox.iterdir():
        path.unlink()
    table = ["path,label"]
    for number, path in enumerate(arrivals[40:]):
        shutil.copy(path, inbox / f"{number}.jpg")
        table.append(f"{number}.jpg,{path.parts[-3]}")
    (inbox / "labels.csv").write_text("\n".join(table))
    yield "the uploads are deleted; 30 others take their names, with a table"

    generator = min((images / "fake").iterdir())
    generator.rename(images.parent / "away")
    yield "one generator's folder is away"

    (images.parent / "away").rename(generator)
    (inbox / "labels.csv").write_text("path,label\n")
    for path in some(30):
        path.unlink()
    yield "it is back; the table is emptied; 30 files are deleted"


def main(source: Path, scratch: Path) -> None:
    images, inbox, workspace = scratch / "images", scratch / "inbox", Workspace(scratch / "workspace")
    files = sorted(source.glob("*/*/*.jpg"))
    arrivals = random.Random(1).sample(files, ARRIVALS)
    for path in set(files) - set(arrivals):
        (images / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, images / path.relative_to(source))
    inbox.mkdir()
    command(workspace, "ingest", inbox, "--rotating")
    command(workspace, "run", images)
    first = dict(rows(workspace.manifest_path, SPLITS))
    header("Day", "Outcome", "Exit status", "Champion", "Pictures in a split", "Changed split", "`check`")
    for day in changes(workspace, images, inbox, arrivals):
        status, result = command(workspace, "retrain")
        now = dict(rows(workspace.manifest_path, SPLITS))
        moved = sum(first.get(picture, split) != split for picture, split in now.items())
        sound = command(workspace, "check")[1]["ok"]
        row(
            day,
            result.get("outcome"),
            status,
            result.get("champion"),
            len(now),
            moved,
            "passes" if sound else "fails",
        )
        if not sound:
            sys.exit("`check` found a fault.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with TemporaryDirectory() as folder:
        main(parser.parse_args().folder.resolve(), Path(folder).resolve())
