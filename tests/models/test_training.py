"""Training, predicting and the registry, on a real workspace."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core.audits.evaluation.measure import evaluate
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.detectors.calibration import Calibration
from core.detectors.protocol import Context
from core.errors import FauxlensError
from core.features.samples import Sample
from core.imaging import edits, loader
from core.manifest.database import create
from core.models import bundles, loading, registry
from core.models.examples import examples
from core.models.prediction import predict
from core.models.training import train
from core.workspace import Workspace

SMALL = {"size": 56, "clip": "none"}  # the real backbone, on sixteen patches


@pytest.fixture(scope="module")
def original(tmp_path_factory, image_tree):
    root = tmp_path_factory.mktemp("trained")
    workspace = create(Workspace(root / "workspace"))
    counts = {"real/camera": 30, "real/scans": 10, "fake/alpha": 20, "fake/beta": 20}
    ingest(workspace, [image_tree(root / "images", counts)])
    split(workspace)
    train(workspace, settings=SMALL)
    predict(workspace)
    return workspace


@pytest.fixture
def trained(original, tmp_path):
    return Workspace(shutil.copytree(original.root, tmp_path / "workspace"))


def test_the_first_model_is_champion_and_learns_a_planted_trace(trained, query):
    assert query(trained, "SELECT model, recipe, is_champion FROM v_models") == [("auto-1", "auto", 1)]
    rows = query(trained, "SELECT label, predicted FROM v_predictions WHERE split = 'test'")
    assert sum(label == predicted for label, predicted in rows) >= 0.9 * len(rows) > 0
    card = registry.card(trained, None)
    assert (card.generators, card.sources) == (["alpha", "beta"], ["camera", "scans"])
    assert card.detector["jpeg_quality"] == 90


def test_a_model_records_exactly_its_images_and_only_training_ones_have_out_of_fold_scores(trained, query):
    expected = query(trained, "SELECT sha256, split, label FROM v_images WHERE split IN ('train', 'val')")
    assert {image[:3] for image in bundles.read_images(trained.models_dir / "auto-1")} == set(expected)
    assert query(trained, "SELECT count(*) FROM model_images") == [(len(expected),)]
    scored = query(trained, "SELECT DISTINCT split, out_of_fold IS NOT NULL FROM v_predictions")
    assert dict(scored) == {"train": 1, "val": 0, "test": 0}
    assert len(scored) == 3


def test_with_nothing_new_there_is_no_new_model_and_no_torch(trained):
    script = f"""
import sys, pathlib
from core.models.prediction import predict
from core.detectors.protocol import Context
from core.models.training import train
from core.workspace import Workspace
workspace = Workspace(pathlib.Path(sys.argv[1]))
print(train(workspace, settings={SMALL}).created, predict(workspace), "torch" in sys.modules)"""
    assert (
        subprocess.check_output([sys.executable, "-c", script, trained.root]).split()
        == b"False 0 False".split()
    )


def test_new_images_make_a_challenger_and_only_they_are_scored(trained, image_tree, tmp_path):
    ingest(trained, [image_tree(tmp_path / "more", {"fake/gamma": 8}, seed=1)])
    split(trained)
    result = train(trained, settings=SMALL)
    assert (result.model, result.created, result.champion) == ("auto-2", True, False)
    assert predict(trained) == 8


def test_a_file_that_changed_is_not_scored_or_trained_on_under_its_old_hash(
    trained, image_tree, photo, tmp_path
):
    ingest(trained, [image_tree(tmp_path / "more", {"train/fake/gamma": 4}, seed=1)])
    split(trained)
    photo(7).save(min((tmp_path / "more").rglob("*.jpg")))
    assert predict(trained) == 3
    assert [Path(path).name for path in train(trained, settings=SMALL).set_aside] == ["1000000.jpg"]


def test_a_new_threshold_is_a_new_model_with_the_same_scores(trained, query):
    assert registry.with_threshold(trained, None, "fixed:0.9") == "auto-2"
    assert registry.card(trained, "auto-1").threshold != registry.verify(trained, "auto-2").threshold == 0.9
    sql = (
        "SELECT image_id, probability, predicted, unsure FROM v_predictions WHERE model = 'auto-2' ORDER BY 1"
    )
    copied = query(trained, sql)
    samples = {
        example.sample.source: example.sample for example in examples(trained, ["train", "val", "test"])
    }
    paths = query(trained, "SELECT path FROM v_images ORDER BY image_id")
    fresh = registry.load(trained, "auto-2").score([samples[path] for (path,) in paths])
    assert [row[1] for row in copied] == pytest.approx(fresh.probability, abs=0.02)
    assert [row[2] == "fake" for row in copied] == [row[1] >= 0.9 for row in copied]
    assert all(row[3] for row in copied if 9 / 11 < row[1] < 18 / 19)
    assert not all(row[3] for row in copied)


def test_a_limit_thins_the_largest_origins_and_keeps_the_classes_level(trained):
    kept = examples(trained, ["train", "val", "test"], limit=50)
    counts = {origin: sum(e.origin == origin for e in kept) for origin in ("camera", "scans")}
    assert counts == {"camera": 15, "scans": 10}


def test_images_unlike_the_models_own_are_unsure(trained, photo):
    model = registry.load(trained, None)

    def reason(image):
        return model.score_picture(loader.decode(edits.encode(image, "JPEG", quality=90))).reason

    assert reason(photo(900)) == ""
    assert reason(photo(900, 1024)).startswith("larger")
    assert reason(photo(900, 32)).startswith("smaller")
    assert reason(photo(900).point(lambda _: 0)) == "unlike the training images"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["labels"], ["fake", "real"], "label order"),
        (["method"], "os", "architecture is wrong: method"),
        (
            ["detector", "extractor", "backbones", 0, "name"],
            "resnet18",
            "architecture is wrong: detector.extractor.backbone",
        ),
        (
            ["detector", "extractor", "backbones", 0, "size"],
            112,
            "preprocessing is wrong: detector.extractor.backbones.0.size is 112",
        ),
        (["calibration", "slope"], 9.0, "calibration.slope"),
        (["threshold"], 7, "threshold"),
    ],
)
def test_an_edited_card_is_refused_by_name(trained, path, value, message):
    file = trained.models_dir / "auto-1" / bundles.CARD
    saved = json.loads(file.read_text())
    part = saved["card"]
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    file.write_text(json.dumps(saved))
    with pytest.raises(FauxlensError, match=message):
        registry.verify(trained, "auto-1")


@pytest.mark.parametrize("name", [bundles.WEIGHTS, bundles.IMAGES, bundles.CARD])
def test_a_damaged_or_missing_file_is_refused_by_name(trained, name):
    file = trained.models_dir / "auto-1" / name
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(FauxlensError, match=f"{name} (has a wrong checksum|is not valid)"):
        registry.load(trained, None)
    file.unlink()
    with pytest.raises(FauxlensError, match=f"{name} (is missing|cannot be read)"):
        registry.load(trained, None)


@pytest.mark.parametrize(
    ("counts", "message"),
    [({"real": 30}, "0 fake images.*Add more fake"), ({"real": 3, "fake": 3}, "Add more real and fake")],
)
def test_too_few_images_say_what_to_add(workspace, image_tree, tmp_path, counts, message):
    ingest(workspace, [image_tree(tmp_path / "images", counts)])
    split(workspace)
    with pytest.raises(FauxlensError, match=message):
        train(workspace)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "best"}, "Choose from: auto, dinov2"),
        ({"settings": {"epochs": 3}}, "epochs.*Its settings are: backbone"),
        ({"settings": {"backbone": "hf-hub:some/where"}}, "timm has no backbone"),
        ({"settings": {"layers": ["middle"]}}, "has no layer 'middle'"),
        ({"policy": "strict"}, "not a threshold policy"),
        ({"selection": "matched"}, "no selection named"),
    ],
)
def test_wrong_arguments_are_named_and_leave_no_model(trained, options, message):
    with pytest.raises(FauxlensError, match=message):
        train(trained, **options)
    assert [path.name for path in trained.models_dir.iterdir()] == ["auto-1"]


def test_the_starter_scores_a_workspace_with_no_model_and_is_not_its_champion(
    workspace, image_tree, tmp_path, query
):
    ingest(workspace, [image_tree(tmp_path / "images", {"new": 3})])
    assert predict(workspace) == 3
    assert query(workspace, "SELECT model, is_champion FROM v_models") == [("starter", 0)]
    assert sum(path.stat().st_size for path in loading.STARTER_FOLDER.iterdir()) < 2_000_000
    assert "non-commercial" in registry.verify(None, "starter").notes


def test_a_new_release_of_the_starter_replaces_the_old_ones_scores(ingested, tmp_path, monkeypatch, query):
    card, tensors = bundles.read_parts(ingested.models_dir / train(ingested, "forensic").model)
    found = []
    for release, intercept in enumerate((-50, 50)):
        changes = {
            "calibration": Calibration(slope=1e-3, intercept=intercept),
            "threshold": 0.5 + release / 10,
        }
        bundles.write(folder := tmp_path / f"{release}/starter", card.model_copy(update=changes), tensors, [])
        monkeypatch.setattr(loading, "STARTER_FOLDER", folder)
        result = evaluate(ingested, "starter")
        found.append((result.threshold, result.headline.confusion.recall.value))
    assert found == [(0.5, 0), (0.6, 1)]
    assert query(ingested, "SELECT DISTINCT predicted FROM v_predictions WHERE model = 'starter'") == [
        ("fake",)
    ]
    assert predict(ingested, "starter") == 0


def test_score_needs_no_workspace_and_reports_a_broken_file_beside_the_rest(original, cli, photo, tmp_path):
    photo(1, fake=True).save(tmp_path / "a.png")
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    done = cli("score", tmp_path, "--model", original.models_dir / "auto-1", "--json")
    good, broken = json.loads(done.stdout)
    assert (done.returncode, good["predicted"], good["model"]) == (0, "fake", "auto-1")
    assert (broken["probability"], broken["unsure"], broken["reason"]) == (None, True, "truncated file")
    assert not (tmp_path / "workspace").exists()


def test_the_heat_map_averages_to_the_score_and_is_blank_where_nothing_was_seen(original, photo):
    model = registry.load(original, "auto-1")
    sample = Sample.of(loader.decode(edits.encode(photo(3, (192, 96), fake=True), "PNG")))
    evidence = model.detector.explain(sample, Context())
    assert evidence.shape == (64, 128)
    assert not evidence[:, :32].any()
    assert evidence[:, 32:96].mean() == pytest.approx(model.score([sample]).logit[0], abs=0.02)


def test_an_image_behind_the_starter_is_known_as_seen_even_when_added_later(workspace, shared, query):
    registry.admit(workspace, "starter")
    ingest(workspace, [min((shared / "field" / "real" / "coco").iterdir())])
    assert predict(workspace) == 1
    assert query(workspace, "SELECT role, label FROM model_images") == [("train", "real")]


def test_the_train_command_takes_in_images_that_were_never_split(cli, image_tree, tmp_path):
    cli("ingest", image_tree(tmp_path / "images", {"real": 20, "fake": 20}), check=True)
    result = json.loads(cli("train", "--recipe", "forensic", "--json", check=True).stdout)
    assert (result["train"], result["val"]) == (28, 6)
