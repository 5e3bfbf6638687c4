import numpy as np
import pytest
from PIL import Image

from core.audits.robustness.audit import audit_robustness
from core.audits.robustness.perturbations import PERTURBATIONS
from core.errors import FauxlensError, UsageError
from core.imaging.loader import decode, load
from core.models import registry
from core.models.model import Model
from core.models.training import train
from core.reporting.robustness import overview


@pytest.mark.parametrize("key", PERTURBATIONS)
def test_each_edit_changes_the_picture_the_same_way_every_time(photo, key):
    perturbation, image = PERTURBATIONS[key], photo(0, (90, 60))

    def pixels(image, strength):
        edited = perturbation.apply(image, strength)
        return decode(edited).image if isinstance(edited, bytes) else edited

    edited = [pixels(image, strength) for strength in perturbation.strengths]
    assert len({picture.tobytes() for picture in (image, *edited)}) == len(edited) + 1
    assert edited == [pixels(image, strength) for strength in perturbation.strengths]
    assert pixels(photo(0, (1, 2)), perturbation.strengths[-1]).mode == "RGB"


def test_scores_are_those_of_the_edited_files(held_out, query, check_links, tmp_path):
    train(held_out, "forensic")
    audit = audit_robustness(held_out, limit=20, only=["jpeg", "blur"])
    assert (audit.untouched.recall.count, audit.untouched.false_positive_rate.count) == (10, 10)
    assert any(outcome.hurts for outcome in audit.outcomes if outcome.perturbation == "blur")
    assert check_links(held_out, overview(audit)) > 8

    outcome, model = (
        next(o for o in audit.outcomes if o.title == "JPEG quality 30"),
        registry.load(held_out, None),
    )
    rows = query(
        held_out,
        "SELECT path, split, t.probability, flipped, predicted FROM experiment_scores t "
        "JOIN v_predictions USING (image_id) WHERE experiment = ?",
        outcome.experiment,
    )
    assert len(rows) == 20
    for path, split, probability, flipped, untouched in rows:
        Image.open(path).save(tmp_path / "edited.jpg", quality=30)
        expected = model.score_picture(load(str(tmp_path / "edited.jpg")))
        assert split.startswith("test")
        assert (probability, flipped) == (
            pytest.approx(expected.probability),
            expected.predicted != untouched,
        )


def test_only_new_edits_are_scored_and_old_samples_are_dropped(held_out, query, monkeypatch):
    train(held_out, "forensic")
    audit_robustness(held_out, limit=4, only=["jpeg"])
    score, sizes = Model.score, []
    monkeypatch.setattr(
        Model, "score", lambda self, samples: sizes.append(len(samples)) or score(self, samples)
    )
    audit_robustness(held_out, limit=4, only=["jpeg", "screenshot"])
    assert np.sum(sizes) == 4
    audit_robustness(held_out, limit=2, only=["screenshot"])
    assert np.sum(sizes) == 4
    assert query(held_out, "SELECT count(DISTINCT image_id) FROM experiment_scores") == [(2,)]


def test_an_audit_that_fails_leaves_the_scores_of_the_last_one(held_out, monkeypatch, check_links):
    train(held_out, "forensic")
    last = audit_robustness(held_out, limit=4, only=["blur"])
    monkeypatch.setattr(Model, "score", None)
    with pytest.raises(TypeError):
        audit_robustness(held_out, limit=2, only=["screenshot"])
    assert check_links(held_out, overview(last))


def test_what_cannot_be_done_is_refused_by_name(ingested, external):
    external(ingested)
    with pytest.raises(FauxlensError, match="table of imported scores"):
        audit_robustness(ingested, "external")
    with pytest.raises(UsageError, match="Choose from: jpeg"):
        audit_robustness(ingested, only=["sepia"])
