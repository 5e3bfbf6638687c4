"""Time and memory of `match` and the shortcut audit, on a generated table shaped like GenImage's.

python -m benchmarks.curation_scale
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import fauxlens, header, row

ROWS, CHUNK = 2_681_150, 100_000
GENERATOR_SIDES = {
    "stable_diffusion_v_1_4": 512,
    "stable_diffusion_v_1_5": 512,
    "wukong": 512,
    "Midjourney": 1024,
    "VQDM": 256,
    "glide": 256,
    "ADM": 256,
    "BigGAN": 128,
}


def genimage_like(start: int, rows: int) -> pa.Table:
    """Square PNG fakes of each generator's size, and JPEG reals of many sizes, most at quality 96."""
    random = np.random.default_rng(start)
    fake, which = random.random(rows) < 0.5, random.integers(len(GENERATOR_SIDES), size=rows)
    folder, side = np.array(list(GENERATOR_SIDES))[which], np.array(list(GENERATOR_SIDES.values()))[which]
    mode = np.where(random.random(rows) < 0.96, "train", "val")
    long = np.where(random.random(rows) < 0.7, 500, random.lognormal(6.1, 0.5, rows).astype(int))
    short = (long * np.where(random.random(rows) < 0.6, 0.75, random.uniform(0.55, 1, rows))).astype(int)
    quality = np.where(random.random(rows) < 0.7, 96, random.integers(70, 101, rows))
    paths = [
        f"GenImage/{g}/{m}/ai/{n:07}_generated.png" if f else f"GenImage/{g}/{m}/nature/n01440764_{n}.JPEG"
        for n, (g, m, f) in enumerate(zip(folder.tolist(), mode.tolist(), fake.tolist(), strict=True), start)
    ]
    columns = {"path": paths, "generator": np.where(fake, folder, "nature"), "mode": mode}
    columns |= {"width": np.where(fake, side, long), "height": np.where(fake, side, short)}
    return pa.table(columns | {"compression_rate": np.where(fake, 100, quality), "class": which})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        with (table := Path(scratch, "metadata.csv")).open("wb") as stream:
            for start in range(0, ROWS, CHUNK):
                layout = pyarrow.csv.WriteOptions(include_header=not start)
                pyarrow.csv.write_csv(genimage_like(start, min(CHUNK, ROWS - start)), stream, layout)
        Path(scratch, "fauxlens.toml").write_text('[split]\nhold_out = ["Midjourney"]\n')
        header(f"Command, {ROWS:,} rows", "Seconds", "Peak MB")
        for command, options in {"audit shortcuts": (), "match": ("--output", f"{scratch}/plan.csv")}.items():
            measured = fauxlens(Path(scratch), *command.split(), "--metadata", table, *options)
            row(f"`{command}`", f"{measured.seconds:.1f}", f"{measured.megabytes:,.0f}")


if __name__ == "__main__":
    main()
