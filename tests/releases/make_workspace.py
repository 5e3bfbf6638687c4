"""Store a small workspace as an installed release makes it, with what that release showed of it.

    python tests/releases/make_workspace.py 0001.zip

Run it once for each released format, with that release first on PYTHONPATH. It uses only commands and views.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path("/srv/fauxlens-release")
OWN_VIEW = """CREATE VIEW mine AS SELECT path, decision, probability FROM v_reviews
              JOIN v_predictions USING (image_id) WHERE is_champion AND NOT undone"""


def fauxlens(*arguments):
    command = [sys.executable, "-P", "-m", "core.cli.main", "--workspace", FOLDER / "workspace", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_images(images):
    random, rows = np.random.default_rng(0), ["path,pair"]
    for number in range(48):
        pixels = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8)).resize((160, 136))
        path = images / ("real/camera", "fake/alpha")[number % 2] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels.quantize(256 >> 4 * (number % 2)).convert("RGB").save(path, quality=40)
        rows += [f"{number}.jpg,{number // 2}"] * (number < 6)
    (images / "labels.csv").write_text("\n".join(rows))
    real = images / "real/camera"
    shutil.copy(real / "10.jpg", real / "identical.jpg")
    Image.open(real / "12.jpg").save(real / "converted.png")
    Image.open(real / "14.jpg").resize((120, 102)).save(real / "smaller.jpg")
    (real / "empty.jpg").touch()


def main(archive):
    write_images(images := FOLDER / "images")
    fauxlens("run", images, "--recipe", "forensic")
    table = FOLDER / "decisions.csv"
    for reviewer, rows in {
        "first": "12.jpg,fake,\n16.jpg,exclude,blurred\n18.jpg,real,\n20.jpg,fake,\n22.jpg,real,\n",
        "second": "18.jpg,fake,\n",
        "third": "24.jpg,fake,\n",
    }.items():
        table.write_text("path,decision,note\n" + rows)
        imported = json.loads(fauxlens("review", "import", table, "--reviewer", reviewer, "--json"))
    fauxlens("review", "undo", *imported["actions"], "--reviewer", "third")
    table.unlink()
    (images / "real/camera/22.jpg").unlink()
    fauxlens("forget", images / "real/camera/26.jpg", "--yes")
    fauxlens("ingest")
    fauxlens("train", "--recipe", "auto")
    fauxlens("evaluate", "--model", "auto-1")

    with closing(sqlite3.connect(FOLDER / "workspace/data/manifest.db")) as manifest:
        manifest.execute(OWN_VIEW)
        manifest.row_factory = sqlite3.Row
        names = [
            row["name"] for row in manifest.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
        ]
        views = {name: [dict(row) for row in manifest.execute(f"SELECT * FROM {name}")] for name in names}
    scores = {
        model: json.loads(fauxlens("score", *sorted(images.glob("*/*/3?.jpg")), "--model", model, "--json"))
        for model in ("forensic-1", "auto-1")
    }
    (FOLDER / "shown.json").write_text(json.dumps({"folder": str(FOLDER), "views": views, "scores": scores}))
    shutil.rmtree(FOLDER / "workspace/data/cache")
    shutil.make_archive(archive.removesuffix(".zip"), "zip", FOLDER)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main(sys.argv[1])
