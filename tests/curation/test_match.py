import csv
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from core.curation.matching.match import match, plan, stored_match
from core.curation.matching.pairing import matched
from core.curation.matching.settings import MatchSettings, match_settings
from core.curation.selections import members, selection_names
from core.curation.shortcuts.audit import audit_metadata, audit_shortcuts
from core.curation.shortcuts.properties import completed
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError, UsageError
from core.workspace import Workspace


def random_properties(seed, rows=900):
    random = np.random.default_rng(seed)
    fake = random.random(rows) < 0.4
    lossless = fake & (random.random(rows) < 0.5)
    columns = {
        "key": np.arange(rows),
        "fake": fake,
        "lossless": lossless,
        "format": np.where(lossless, "PNG", "JPEG"),
        "origin": np.where(fake, random.choice(["a", "b", "c"], rows), "camera"),
        "split": random.choice(["train", "val", "test", "test_wild"], rows, p=[0.6, 0.1, 0.2, 0.1]),
        "width": np.where(fake, random.choice([256, 512], rows), random.choice([256, 512, 900], rows)),
        "height": 512,
        "jpeg_quality": np.where(lossless, np.nan, random.choice([75, 96, 96, 96], rows)),
    }
    return completed(pd.DataFrame(columns))


@pytest.mark.parametrize("seed", range(5))
def test_classes_and_generators_balance_and_held_out_sets_stay_whole(seed):
    table = random_properties(seed)
    kept, _ = matched(table, MatchSettings(seed=seed))
    assert kept[table["split"] == "test_wild"].all()
    for splits in (["train", "val"], ["test"]):
        part = table[kept & table["split"].isin(splits)].fillna({"jpeg_quality": 96})
        real, fake = (
            Counter(zip(c["width"], c["jpeg_quality"], strict=True)) for _, c in part.groupby("fake")
        )
        assert real == fake
        assert len(set(Counter(part["origin"][part["fake"]]).values())) == 1


@pytest.mark.parametrize(
    ("jpeg_fakes", "choice", "same_format", "pairs"),
    [
        (16, "auto", True, 16),
        (2, "auto", False, 64),
        (0, "auto", False, 64),
        (2, "same", True, 2),
        (16, "any", False, 64),
    ],
)
def test_formats_are_matched_where_enough_images_remain(jpeg_fakes, choice, same_format, pairs):
    png = np.arange(128) >= 64 + jpeg_fakes
    columns = {"key": np.arange(128), "fake": np.arange(128) >= 64, "lossless": png, "origin": "any"}
    files = {"format": np.where(png, "PNG", "JPEG"), "jpeg_quality": np.where(png, np.nan, 90)}
    table = completed(pd.DataFrame(columns | files | {"split": "train", "width": 64, "height": 64}))
    kept, rule = matched(table, MatchSettings(format=choice))
    assert (rule.same_format, kept.sum(), table["fake"][kept].sum()) == (same_format, 2 * pairs, pairs)
    assert png[kept].any() != same_format


def test_test_images_and_row_order_decide_nothing():
    table = random_properties(0)
    fitted = table[table["split"].isin(["train", "val"])]
    kept = matched(table, MatchSettings())[0][fitted.index]
    assert kept.equals(matched(fitted[::-1], MatchSettings())[0].sort_index())
    assert not kept.equals(matched(fitted, MatchSettings(seed=1))[0])


def test_a_selection_removes_the_shortcut_and_can_be_rebuilt(workspace, image_tree, tmp_path, query):
    image_tree(tmp_path / "images", {"real/a": 30, "fake/b": 40}, (40, 40))
    image_tree(tmp_path / "images", {"real/wide": 70}, (80, 40), seed=1)
    ingest(workspace, [tmp_path / "images"])
    split(workspace)
    preview = match(workspace, "even", MatchSettings(seed=3), preview=True)
    assert (selection_names(workspace), workspace.settings_path.exists()) == ([], False)
    assert "width" in preview.before.found
    assert "width" not in preview.after.found

    assert match(workspace, "even", MatchSettings(seed=3)) == preview == stored_match(workspace, "even").value
    first = query(workspace, "SELECT picture_id FROM selected ORDER BY 1")
    match(workspace, "even", match_settings(workspace, "even"))
    assert query(workspace, "SELECT picture_id FROM selected ORDER BY 1") == first
    assert audit_shortcuts(workspace, "even").images == len(first) == 60
    with pytest.raises(UsageError, match="choose from even"):
        members(workspace, "odd")
    with pytest.raises(FauxlensError, match="nothing can be matched"):
        match(workspace, "even", MatchSettings(min_side=500))
    assert query(workspace, "SELECT picture_id FROM selected ORDER BY 1") == first


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_a_plan_follows_the_published_genimage_recipe(tmp_path, suffix):
    kinds = [
        ("nature", "JPEG", 500, 460, 96, 40),
        ("nature", "JPEG", 500, 375, 96, 50),
        ("nature", "JPEG", 512, 512, 80, 50),
        ("wukong", "png", 512, 512, 100, 70),
        ("stable_diffusion_v_1_4", "png", 512, 512, 100, 50),
        ("ADM", "png", 256, 256, 100, 50),
        ("Midjourney", "png", 1024, 1024, 100, 30),
    ]
    rows = [
        (f"{k}/{n}.{end}", g, "train", *rest)
        for k, (g, end, *rest, count) in enumerate(kinds)
        for n in range(count)
    ]
    table = pd.DataFrame(rows, columns=["Path", "generator", "mode", "width", "height", "compression_rate"])
    path = tmp_path / f"metadata.{suffix}"
    table.to_parquet(path) if suffix == "parquet" else table.to_csv(path, sep=",\t"[suffix == "tsv"])
    here = Workspace(tmp_path)
    here.save_settings("split", {"hold_out": ["midjourney"]})

    result = plan(here, "plan", MatchSettings(min_side=450, max_side=550), path, tmp_path / "plan.csv")
    assert "format" in result.before.found
    with (tmp_path / "plan.csv").open() as stream:
        planned = Counter((row["path"][0], row["label"]) for row in csv.DictReader(stream))
    assert planned == {("0", "real"): 40, ("3", "fake"): 20, ("4", "fake"): 20, ("6", "fake"): 30}
    assert not here.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,width,height\na.png,1,5,5\n", "numbers are not guessed"),
        ("path,generator,width,height\na.png,x,5,5\nb.png,,5,5\n", "line 3"),
        ("path,label\na.png,real\n", "columns it needs: width; height"),
        ("", "is empty"),
        ("path,label,width,height\na.png,real,wide,5\n", "line 2: width is 'wide'"),
    ],
)
def test_a_bad_table_is_refused_with_the_reason(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(FauxlensError, match=message):
        audit_metadata(tmp_path / "table.csv")


@pytest.mark.parametrize("rows", ["", "a.png,real,n/a,5\nb.png,fake,0,5\n,fake,5,5\n"])
def test_rows_without_a_size_or_path_are_passed_over(tmp_path, rows):
    (tmp_path / "table.csv").write_text("path,label,width,height\n" + rows)
    assert audit_metadata(tmp_path / "table.csv").images == 0


@pytest.mark.parametrize(
    ("name", "changes"), [("a b", {}), ("a", {"jpeg_quality": 101}), ("a", {"min_side": 9, "max_side": 8})]
)
def test_bad_settings_are_refused(workspace, name, changes):
    with pytest.raises(UsageError):
        match_settings(workspace, name, **changes)
