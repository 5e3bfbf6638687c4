import json
import shutil

from PIL import Image, PngImagePlugin

from core.audits.labels import audit_labels
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from tests.review.made_up import MODEL, images, predict, queue_head, say


def agreeing(image):
    return 0.8 if image.label == "fake" else 0.2


def test_duplicates_and_provenance_need_no_model(ingested, photo, tmp_path):
    assert audit_labels(ingested).likely_wrong == 0
    tree, text = tmp_path / "images", PngImagePlugin.PngInfo()
    text.add_text("parameters", "a dog\nSteps: 20, Sampler: Euler, Seed: 1")
    photo(900).save(tree / "real/camera/made.png", pnginfo=text)
    photo(901).save(tree / "fake/alpha/honest.png", pnginfo=text)
    shutil.copy(tree / "real/camera/0.jpg", tree / "fake/alpha/same.jpg")
    Image.open(tree / "real/camera/1.jpg").save(tree / "fake/alpha/near.jpg", quality=70)
    ingest(ingested)
    split(ingested)
    found = audit_labels(ingested)
    names = [suspect.path.rpartition("/")[2] for suspect in found.suspects]
    assert ({*names[:2]}, names[2], {*names[3:]}) == (
        {"0.jpg", "same.jpg"},
        "made.png",
        {"1.jpg", "near.jpg"},
    )
    assert sorted(found.reasons.values()) == [1, 2, 2]
    assert queue_head(ingested, "wrong_labels").left == 4


def test_out_of_fold_scores_expose_a_label_that_the_model_has_learnt(ingested, cli):
    wrong = images(ingested, split="train", label="fake")[3]
    predict(ingested, agreeing, lambda image: 0.02 if image.image_id == wrong.image_id else agreeing(image))
    found = json.loads(cli("audit", "labels", "--json").stdout)
    assert [(s["path"], s["probability"]) for s in found["suspects"]] == [(wrong.path, 0.02)]
    assert not found["in_sample"]
    assert queue_head(ingested, "wrong_labels", model=MODEL).entries[0].image_id == wrong.image_id
    say(ingested, wrong, "fake")
    assert audit_labels(ingested).likely_wrong == 0


def test_it_says_when_a_recipe_has_no_out_of_fold_scores(ingested):
    predict(ingested, agreeing)
    assert "no out-of-fold scores" in audit_labels(ingested).sentence
