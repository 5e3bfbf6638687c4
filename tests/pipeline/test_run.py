import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from core.audits.drift import batch_images, drift
from core.curation.matching.match import match
from core.curation.matching.settings import MatchSettings
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.maintenance.check import check
from core.manifest.decisions import decide
from core.manifest.runs import recent_runs
from core.models import history, loading, promotion, registry
from core.models.training import train
from core.pipeline.run import retrain, run
from core.reporting.findings import findings
from core.workspace import Workspace

ROOT = Path(__file__).parents[2]
VIEWS = ("v_images", "v_predictions", "v_reviews", "v_lightness", "v_models")


def test_with_nothing_new_no_view_changes_and_no_model_is_made(trained, query):
    before = [query(trained, f"SELECT * FROM {view}") for view in VIEWS]
    assert (retrain(trained).outcome, run(trained).outcome) == ("unchanged", "unchanged")
    assert run(trained, recipe="forensic").outcome == "unchanged"
    assert [query(trained, f"SELECT * FROM {view}") for view in VIEWS] == before


def test_unlabelled_images_are_scored_and_train_nothing(trained, arrive, query):
    arrive(1, {"inbox": 6})
    result = retrain(trained)
    assert (result.outcome, result.scored) == ("unchanged", 6)
    unlabelled = [id for (id,) in query(trained, "SELECT image_id FROM v_predictions WHERE label IS NULL")]
    today = drift(trained, "forensic-1").batches[-1]
    assert today.flagged.count == 6
    assert sorted(batch_images(trained, "forensic-1", today.name, 100)) == sorted(unlabelled)


def test_an_honest_challenger_inherits_and_is_promoted(trained, arrive):
    arrive(1)
    result = retrain(trained)
    assert (result.outcome, result.champion) == ("promoted", "forensic-2")
    card = registry.card(trained, None)
    assert (card.recipe, card.policy, card.seed) == ("forensic", "fpr:0.1", 3)
    assert history.details(trained, "forensic-2").lineage == ["forensic-1"]
    assert recent_runs(trained, 1)[0].reason == result.reason


def test_a_challenger_with_half_its_labels_flipped_is_refused_once(trained, query):
    rows = query(trained, "SELECT id, picture_id, label FROM images WHERE split = 'train' ORDER BY id")[::2]
    for label, other in (("real", "fake"), ("fake", "real")):
        decide(
            trained, {image: content for image, content, was in rows if was == label}, other, "first", "all"
        )
    result = retrain(trained)
    assert (result.outcome, result.champion) == ("kept", "forensic-1")
    assert history.judgements(trained, "forensic-2")[0].judgement.outcome == "refused"
    assert retrain(trained).outcome == "unchanged"


def test_too_few_validation_images_keep_the_champion(trained, query):
    rows = query(trained, "SELECT id, picture_id FROM images WHERE split = 'val' AND label = 'fake' LIMIT 6")
    decide(trained, dict(rows), "exclude", "first", "all")
    result = retrain(trained)
    assert result.champion == "forensic-1"
    assert "too few to tell on 55 real and 49 fake" in result.reason


def test_the_gate_leaves_out_validation_images_that_the_champion_trained_on(trained, query, tmp_path):
    (path,) = query(trained, "SELECT path FROM v_images WHERE split = 'train' AND label = 'real'")[0]
    for folder in ("train", "val", "test"):
        (tmp_path / "late" / folder / "real").mkdir(parents=True)
    shutil.copy(path, tmp_path / "late" / "val" / "real")
    run(trained, [tmp_path / "late"])
    assert query(trained, "SELECT count(*) FROM v_images WHERE split = 'val' AND label = 'real'") == [(56,)]
    assert history.judgements(trained, "forensic-2")[0].judgement.reals == 55


def test_a_rollback_pins_the_champion_until_released(trained, arrive):
    arrive(1)
    retrain(trained)
    assert promotion.rollback(trained) == promotion.Champion("forensic-1", pinned=True)
    arrive(2)
    result = retrain(trained)
    assert result.champion == "forensic-1" and "pinned" in result.reason
    promotion.release(trained)
    assert retrain(trained).champion == "forensic-1"
    arrive(3)
    assert retrain(trained).champion == "forensic-4"
    promotion.promote(trained, "forensic-3")
    assert [promotion.rollback(trained).model for _ in range(2)] == ["forensic-4", "forensic-1"]
    with pytest.raises(FauxlensError, match="No earlier champion"):
        promotion.rollback(trained)


def test_a_damaged_model_cannot_become_champion(trained, arrive):
    arrive(1)
    retrain(trained)
    (trained.models_dir / "forensic-1" / "weights.safetensors").write_bytes(b"")
    with pytest.raises(FauxlensError, match="checksum"):
        promotion.rollback(trained)
    assert promotion.champion(trained) == promotion.Champion("forensic-2", pinned=False)


@pytest.mark.parametrize("command", ["train", "run"])
def test_a_first_model_that_the_starter_beats_does_not_replace_it(trained, noise, monkeypatch, command):
    starter = shutil.copytree(trained.models_dir / "forensic-1", noise.root / "starter")
    monkeypatch.setattr(loading, "STARTER_FOLDER", starter)
    if command == "train":
        assert "forensic-1 is clearly worse than the starter" in train(noise, "forensic").notes[0]
    else:
        assert run(noise, recipe="forensic", hashes_only=True).outcome == "kept"
        assert retrain(noise, hashes_only=True).outcome == "unchanged"
    assert registry.champion(noise) == "starter"
    assert promotion.promote(noise, "forensic-1").model == "forensic-1"
    assert any("worse than the starter" in finding.sentence for finding in findings(noise))


def test_a_retrain_gives_each_generators_recall_before_and_after(trained, arrive, query):
    arrive(1, {"train/fake/gamma": 4, "test/fake/gamma": 3})
    retrain(trained, hashes_only=True)
    measured = "SELECT avg(predicted = 'fake') FROM v_predictions WHERE measured AND generator = 'gamma'"
    before, after = (
        f"{100 * share:.1f}%" for [share] in query(trained, f"{measured} GROUP BY model ORDER BY model")
    )
    [(log,)] = query(trained, "SELECT log FROM runs ORDER BY id DESC LIMIT 1")
    assert re.search(rf"Recall on gamma, 3 images: {before} .* before, {after} .* after", log)


@pytest.fixture
def noise(image_tree, tmp_path):
    """A workspace whose training folders' names say nothing about their pictures."""
    counts = {"train/a": 10, "train/b": 10, "val/real": 30, "val/fake": 30, "test/real": 1}
    folder = image_tree(tmp_path / "noise", counts, size=48, seed=7)
    (folder / "train/a").rename(folder / "train/real")
    (folder / "train/b").rename(folder / "train/fake")
    ingest(workspace := Workspace(tmp_path / "other"), [folder])
    split(workspace)
    return workspace


@pytest.mark.parametrize(
    "vanish", [shutil.rmtree, lambda folder: [path.unlink() for path in folder.rglob("*.jpg")]]
)
def test_a_vanished_root_stops_the_run_and_is_recorded(trained, arrive, query, vanish):
    folder = arrive(1, {"inbox": 2})
    retrain(trained)
    vanish(folder)
    with pytest.raises(FauxlensError, match="nothing was changed"):
        retrain(trained)
    assert query(trained, "SELECT DISTINCT status FROM v_images") == [("ok",)]
    assert recent_runs(trained, 1)[0].outcome == "failed"
    assert "last retrain" in findings(trained)[0].sentence


def test_an_overlapping_retrain_exits_75(trained, cli):
    with trained.lock():
        assert cli("retrain").returncode == 75


def test_the_documented_crontab_line_works_in_a_bare_environment(trained, arrive):
    arrive(1)
    (line,) = re.findall(r"^\d+ \d+ \* \* \* (.*)$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    line = line.replace("/opt/fauxlens/.venv/bin", str(Path(sys.executable).parent))
    subprocess.run(
        ["env", "-i", "/bin/sh", "-c", line.replace("/srv/fauxlens", str(trained.root))], cwd="/", check=True
    )
    assert "Promoted. forensic-2 replaces forensic-1" in (trained.root / "retrain.log").read_text()


def test_where_nothing_can_be_trained_the_findings_still_print(cli, image_tree, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no weights"))
    folder = image_tree(tmp_path / "images", {"real": 8}, size=48)
    (folder / "real" / "broken.jpg").touch()
    done = cli("run", folder, "--recipe", "forensic", "--json")
    assert done.returncode == 1
    assert "Add more fake images" in done.stderr and "Traceback" not in done.stderr
    assert "1 file cannot be read: 1 empty file." in [
        f["sentence"] for f in json.loads(done.stdout)["findings"]
    ]


def test_eight_reviewers_lose_nothing_during_an_ingest_and_a_retrain(trained, arrive, query):
    arrive(1, {"train/real": 60, "train/fake": 60, "val/real": 1, "test/real": 1})
    images = query(trained, "SELECT id, picture_id, label FROM images")
    command = [sys.executable, "-m", "core.cli.main", "--workspace", trained.root, "retrain"]

    def review(seat):
        actions = []
        while process.poll() is None:
            image, content, label = images[(seat + 8 * len(actions)) % len(images)]
            actions.append(decide(trained, {image: content}, label, f"reviewer {seat}", "all"))
            time.sleep(0.1)
        return actions

    with subprocess.Popen(command, cwd=ROOT) as process, ThreadPoolExecutor(8) as seats:
        acknowledged = [action for actions in seats.map(review, range(8)) for action in actions]
    assert process.returncode == 0 and registry.champion(trained) == "forensic-2"
    assert sorted(acknowledged) == [
        action for (action,) in query(trained, "SELECT action FROM decisions ORDER BY 1")
    ]
    assert len(acknowledged) > 8 and check(trained).ok


@pytest.mark.skipif(sys.platform != "linux", reason="the fault test forks")
def test_kills_and_a_full_disk_lose_nothing():
    subprocess.run([sys.executable, "-m", "benchmarks.faults", "--kills", "4"], cwd=ROOT, check=True)


def test_an_inherited_selection_takes_in_new_images(trained, arrive):
    match(trained, "even", MatchSettings())
    promotion.promote(trained, train(trained, "forensic", selection="even").model)
    before = registry.card(trained, None)
    arrive(1, {"train/real": 15, "train/fake": 15, "val/real": 1, "test/real": 1})
    after = registry.card(trained, retrain(trained).challenger)
    assert after.selection == "even" and after.images["train"] > before.images["train"]


def test_the_models_commands(trained, cli):
    train(trained, "forensic", seed=1)
    assert cli("models", "promote", "forensic-2").stdout == "forensic-2 is champion.\n"
    assert json.loads(cli("models", "rollback", "--json").stdout) == {"model": "forensic-1", "pinned": True}
    listed = json.loads(cli("models", "list", "--json").stdout)
    assert [(entry["model"], entry["pinned"]) for entry in listed] == [
        ("forensic-2", False),
        ("forensic-1", True),
    ]
    assert "fpr:0.1" in cli("models", "show").stdout
    assert json.loads(cli("models", "verify", "--json").stdout)["ok"]
