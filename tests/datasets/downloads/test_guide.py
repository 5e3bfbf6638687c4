"""The worked guide in docs/datasets.md, from GenImage's metadata to a split workspace."""

import io
import re
import shlex
from itertools import count, product
from pathlib import Path

from typer.testing import CliRunner

from core.cli.main import app
from core.datasets.downloads.catalogue import NTIRE
from core.workspace import WORKSPACE_VARIABLE, Workspace

GUIDE = (Path(__file__).parents[3] / "docs" / "datasets.md").read_text("utf-8").partition("## A matched")[2]


def test_the_guides_commands_give_a_matched_pool_and_four_held_out_sets(
    world, photo, picture, query, tmp_path, monkeypatch
):
    members, rows, seeds = {}, ["path,generator,mode,width,height,compression_rate,class"], count(10_000)
    sides = {"wukong": 512, "stable_diffusion_v_1_4": 512, "BigGAN": 128, "Midjourney": 1024}
    for (generator, side), mode, n in product(sides.items(), ("train", "val"), range(8)):
        for kind, name, facts in (
            ("PNG", f"ai/{n}.png", f"{generator},{mode},{side},{side},100"),
            (
                "JPEG",
                f"nature/{generator}{n}.JPEG",
                f"nature,{mode},{'500,500,96' if n % 4 else '500,333,75'}",
            ),
        ):
            photo(next(seeds), 48).save(file := io.BytesIO(), kind)
            members[path := f"GenImage/{generator}/{mode}/{name}"] = file.getvalue()
            rows.append(f"{path},{facts},{n}")
    world.dataverse({"metadata.csv": "\n".join(rows).encode(), "GenImage.z000": world.zip(members)})
    ntire = {}
    for images, table in (("val_images", "val_labels"), ("val_images_hard", "val_hard_labels")):
        ntire[f"{images}.zip"] = world.zip({"a.jpg": picture(), "b.jpg": picture()})
        ntire[f"{table}.csv"] = b"image_name,label\na.jpg,0\nb.jpg,1"
    world.hub(f"{NTIRE}-val", ntire)
    world.files |= {"/zips/val2017.zip": world.zip({"val2017/1.jpg": picture()}), "/r0.TIF": picture("TIFF")}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(WORKSPACE_VARIABLE, str(tmp_path))
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    Path("RAISE_1k.csv").write_text(f"File,TIFF\nr0,{world.url}/r0.TIF")
    Path("fauxlens.toml").write_text(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])
    *commands, last = re.findall(r"^ *fauxlens (.*)", GUIDE.replace("\\\n", ""), re.MULTILINE)
    assert last == "run"
    for command in (*commands, "ingest", "split"):  # `run` starts with these two
        ran = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
        assert ran.exit_code == 0, ran.output

    placed = query(Workspace(tmp_path), "SELECT DISTINCT split, coalesce(generator, source) FROM v_images")
    pool = {"imagenet", "wukong", "stable_diffusion_v_1_4"}
    assert {origin for split, origin in placed if split == "train"} == pool
    assert {origin for split, origin in placed if split == "test"} == pool
    assert {(split, origin) for split, origin in placed if origin not in pool} == {
        (f"test_{name}", name) for name in ("Midjourney", "ntire", "coco", "raise")
    }
