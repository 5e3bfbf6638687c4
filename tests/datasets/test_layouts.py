import pytest

from core.datasets.layouts import infer

# Each case lists folders, with the label, split, generator, source and category that they should give.
CASES = {
    "cifake": {"train/REAL": "real train - - -", "test/FAKE": "fake test - - -"},
    "origin below": {"fake/sdxl": "fake - sdxl - -", "real/coco/dogs": "real - - coco dogs"},
    "140k faces": {
        "real_vs_fake/real-vs-fake/valid/fake": "fake val real-vs-fake - -",
        "real_vs_fake/real-vs-fake/test/real": "real test - real-vs-fake -",
    },
    "genimage": {
        "GenImage/ADM/train/ai": "fake train ADM - -",
        "GenImage/ADM/train/nature": "real train - ADM -",
        "GenImage/glide/glide/val/ai": "fake val glide - -",
    },
    "forensynths": {"progan/cat/1_fake": "fake - progan - cat", "biggan/0_real": "real - - biggan -"},
    "subjects in both classes": {"real/cat": "real - - - cat", "fake/cat": "fake - - - cat"},
    "nature as a subject": {"fake/nature": "fake - - - nature", "real/nature": "real - - - nature"},
    "a photo library": {"nature": "- - - nature -", "city": "- - - city -"},
    "split below label": {"Real/Train": "real train - - -", "AI/Validation": "fake val - - -"},
    "archives": {"real.zip": "real - - - -", "fake/flux.zip/flux/images": "fake - flux - -"},
    "parquet shards": {"data/train-00000-of-00002.parquet": "- train - - -"},
    "ntire": {"shard_0.zip/shard_0/images": "- - - - -"},
    "webdataset shards": {"set-train-000001.tar": "- train - - -", "fake/00002.tar": "fake - - - -"},
    "human and ai": {"human": "real - - - -", "ai": "fake - - - -"},
    "one split in the names": {"training_real": "real - - - -", "training_fake": "fake - - - -"},
    "two splits in the names": {"train_real": "real train - - -", "test_fake": "fake test - - -"},
    "joined words": {"RealArt/RealArt": "real - - - -", "AiArtData/AiArtData": "fake - - - -"},
    "versions": {"fakeV2/fake-v2": "fake - - - -", "real": "real - - - -"},
    "spaces": {"AI-Generated Images": "fake - - - -", "Real Images": "real - - - -"},
    "negation": {"not_ai": "real - - - -", "ai": "fake - - - -"},
    "other words in the name": {"real_estate": "- - - real_estate -", "ai": "- - - ai -"},
    "humans as a subject": {"fake/human": "fake - - - human", "real/human": "real - - - human"},
    "dates": {
        "2026/01/31": "- - - - -",
        "2026/March/shop": "- - - shop -",
        "fake/2026-01-31/sdxl": "fake - sdxl - -",
        "real/dt=20260131": "real - - - -",
        "real/31.01.2026": "real - - - -",
        "fake/1024": "fake - 1024 - -",
    },
}


def words(declared):
    return " ".join(value or "-" for value in declared[:5])


@pytest.mark.parametrize("layout", CASES.values(), ids=CASES)
def test_usual_layouts(tmp_path, layout):
    found = infer(str(tmp_path), [f"{tmp_path}/{folder}" for folder in layout])
    assert {folder: words(found[f"{tmp_path}/{folder}"]) for folder in layout} == layout


def test_a_user_says_what_a_name_means(tmp_path):
    layout = {"Echt/dev": "real val - Echt -", "midjourney/old": "fake - midjourney - -", "fake": "- - - - -"}
    means = {"echt": "real", "midjourney": "fake", "dev": "val", "old": "ignore", "fake": "ignore"}
    found = infer(str(tmp_path), [f"{tmp_path}/{folder}" for folder in layout], means)
    assert {folder: words(found[f"{tmp_path}/{folder}"]) for folder in layout} == layout


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["train/fake/sdxl", "train/real", "test"], "fake train sdxl - -"),
        (["fake"], "fake - - - -"),
        (["ai/holiday", "documents"], "- - - - -"),
        (["test", "work"], "- - - - -"),
    ],
)
def test_folders_above_a_root_count_only_as_part_of_a_layout(tmp_path, folders, expected):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
    root = str(tmp_path / folders[0])
    assert words(infer(root, [root])[root]) == expected
