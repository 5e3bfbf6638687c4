"""Time and memory of curation at scale, on generated input.

python -m benchmarks.curation_scale hashes      the hash search on a million hashes
python -m benchmarks.curation_scale metadata    `match` and the audit on a table shaped like GenImage's
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from core.curation.duplicates.hash_search import close_pairs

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


def hashes(rows: int = 1_000_000, planted: int = 10_000) -> None:
    """Like a pHash, each has half of its bits set. A planted copy differs in 8."""
    random = np.random.default_rng(0)
    bits = random.permuted(np.tile(np.arange(64) < 32, (rows, 1)), axis=1)
    bits[-planted:] = bits[:planted] ^ random.permuted(np.tile(np.arange(64) < 8, (planted, 1)), axis=1)
    start = time.perf_counter()
    pairs, _ = close_pairs(np.packbits(bits, axis=1).view(np.uint64).ravel(), np.ones(rows, bool))
    found = np.count_nonzero(pairs[:, 1] - pairs[:, 0] == rows - planted)
    print(f"{rows:,} hashes: {found:,} of {planted:,} planted pairs, {len(pairs):,} in all")
    print(f"{time.perf_counter() - start:.1f} s, {peak(resource.RUSAGE_SELF)}")


def metadata(rows: int = 2_681_150, chunk: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        with Path(scratch, "metadata.csv").open("wb") as stream:
            for start in range(0, rows, chunk):
                options = pyarrow.csv.WriteOptions(include_header=not start)
                pyarrow.csv.write_csv(genimage_like(start, min(chunk, rows - start)), stream, options)
        Path(scratch, "fauxlens.toml").write_text('[split]\nhold_out = ["Midjourney"]\n')
        for command in (["audit", "shortcuts"], ["match"]):
            began = time.perf_counter()
            fauxlens = [sys.executable, "-m", "core.cli.main", "--workspace", scratch]
            subprocess.run([*fauxlens, *command, "--metadata", "metadata.csv"], cwd=scratch, check=True)
            print(f"{command[0]}: {time.perf_counter() - began:.1f} s, {peak(resource.RUSAGE_CHILDREN)}\n")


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


def peak(who: int) -> str:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return f"peak memory {resource.getrusage(who).ru_maxrss / unit:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("hashes", "metadata"))
    {"hashes": hashes, "metadata": metadata}[parser.parse_args().work]()
