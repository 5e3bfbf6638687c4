"""Every timed benchmark in one run, as Markdown tables. It takes about an hour on two cores.

    python -m benchmarks DATA

DATA holds `field/`, `faces/` and `cifake.tar.xz`; docs/figures.md describes them.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import mosaics


def benchmark(name: str, *arguments: object) -> None:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.resolve()
    field, faces = data / "field", data / "faces"
    if not field.is_dir():
        parser.error(f"there is no field/ in {data}; try `make bench DATA=folder`")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        shutil.unpack_archive(data / "cifake.tar.xz", scratch)
        cifake, workspace = scratch / "cifake", scratch / "workspace"
        cameras = mosaics(field, scratch / "camera-jpegs", 120, (4000, 3000), "jpg")
        lossless = mosaics(field, scratch / "pngs-1024", 180, (1024, 1024), "png")
        largest = mosaics(field, scratch / "24-megapixel", 120, (6000, 4000), "jpg")
        benchmark("peers", field, faces, cameras, lossless, cifake)
        benchmark("fiftyone_peer", field)
        benchmark("first_run")
        benchmark("commands", field, "--images", 120)
        benchmark("commands", field, "--workspace", workspace)
        benchmark("commands", largest, "--only", "run")
        benchmark("retraining", workspace, faces)
        benchmark("week", field)
        benchmark("changing_folders")
        benchmark("month", field)
        benchmark("budget")
        benchmark("feature_speed", field)
        benchmark("training_speed", "resnet18", cifake / "train", "--images", 2000)
        benchmark("training_speed", "resnet50", faces, "--images", 500)
        benchmark("service", field)
        benchmark("review_pages", cifake)
        benchmark("curation_scale")
        benchmark("own_columns", 1_000_000)
        for rows in (100_000, 1_000_000):
            benchmark("scale", rows)


if __name__ == "__main__":
    main()
