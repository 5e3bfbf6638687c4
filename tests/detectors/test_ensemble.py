from dataclasses import replace

import numpy as np
import pytest

from core.detectors import ensemble, recipes
from core.detectors.fitting import fit_calibrated
from core.detectors.protocol import Context, Example, labels
from core.errors import FauxlensError, UsageError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.models import fitting

NETWORK = {"backbone": "test_resnet", "pretrained": False, "size": 32, "head_epochs": 0, "epochs": 1}


def examples(photo, seeds):
    pictures = {
        s: DecodedImage(photo(s, 64, fake=bool(s % 2)), "JPEG", 64, 64, lossless=False) for s in seeds
    }
    return [Example(Sample.of(picture), bool(s % 2)) for s, picture in pictures.items()]


def test_an_ensemble_is_the_weighted_sum_of_calibrated_members_and_shows_their_parts(photo):
    train, val = examples(photo, range(20)), examples(photo, range(20, 32))
    settings = {"members": ["forensic", "resnet18"], "settings": {"resnet18": NETWORK}}
    model = fitting.fit("ensemble", train, val, Context(), settings=settings).model
    samples = [e.sample for e in val]
    scores = model.score(samples)
    weights = {member["name"]: member["weight"] for member in model.card.detector["members"]}
    assert weights["forensic"] > weights["resnet18"]
    assert scores.logit == pytest.approx(sum(weights[name] * scores.members[name] for name in weights))
    assert "forensic: spectrum" in scores.members
    assert ensemble.restore(*model.detector.state()).score(samples, Context()).logits == pytest.approx(
        scores.logit
    )


def test_a_member_that_misleads_gets_no_weight():
    random = np.random.default_rng(0)
    fake = random.random(2000) < 0.5
    good, weak, backwards = (
        mean * (2 * fake - 1) + random.normal(0, (2 * abs(mean)) ** 0.5, 2000) for mean in (2, 0.5, -1)
    )
    # Independent calibrated log-odds should simply be added, so their weights are equal.
    assert ensemble.weigh(np.column_stack([good, weak, backwards]), fake) == pytest.approx(
        [0.5, 0.5, 0], abs=0.06
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"members": ["forensic", "ensemble"]}, "not the ensemble itself"),
        ({"members": ["forensic", "forensic"]}, "each recipe once"),
        ({"members": ["forensic", "nonesuch"]}, "no recipe 'nonesuch'"),
        ({"settings": {"resnet18": {}}}, "not among its members"),
    ],
)
def test_wrong_members_are_refused(photo, settings, message):
    with pytest.raises(FauxlensError, match=message):
        fitting.fit(
            "ensemble", examples(photo, range(10)), examples(photo, range(4)), Context(), settings=settings
        )


def test_auto_joins_two_members_on_thumbnails_and_its_settings_are_the_networks(photo):
    train, val = examples(photo, range(12)), examples(photo, range(12, 18))
    model = fitting.fit("auto", train, val, Context(), settings={"epochs": 2}).model
    assert list(model.score([val[0].sample]).members) == ["tiny", "tiny-probe"]
    assert [row["epoch"] for row in model.card.history] == [1, 2]
    assert model.card.settings == {"epochs": 2}
    with pytest.raises(UsageError, match="epoks"):
        fitting.fit("auto", train, val, Context(), settings={"epoks": 2})


def test_a_member_takes_no_more_than_its_recipe_allows_and_keeps_the_rarer_class(photo, monkeypatch):
    monkeypatch.setitem(recipes.RECIPES, "few", replace(recipes.recipe("forensic"), max_images=14))
    train, val = examples(photo, [*range(0, 40, 2), *range(1, 11, 2)]), examples(photo, range(40, 46))
    fit, given = fit_calibrated, {}

    def watched(name, train, *others, **options):
        given[name] = np.bincount(labels(train)).tolist()
        return fit(name, train, *others, **options)

    monkeypatch.setattr("core.detectors.fitting.fit_calibrated", watched)
    trained = fitting.fit("ensemble", train, val, Context(), settings={"members": ["forensic", "few"]})
    assert given == {"forensic": [20, 5], "few": [9, 5]}
    assert trained.out_of_fold is None
