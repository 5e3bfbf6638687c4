import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.detectors import ensemble, fitting
from core.detectors.forensics import inspection
from core.detectors.model import assemble
from core.detectors.protocol import Context, Example, Output, labels
from core.errors import FauxlensError
from core.features.samples import Sample
from core.imaging.loader import Picture

NETWORK = {"backbone": "test_resnet", "pretrained": False, "size": 32, "head_epochs": 0, "epochs": 1}


def picture(image):
    return Picture(image, "JPEG", *image.size, lossless=False)


def examples(photo, seeds, traced=True):
    return [Example(Sample.of(picture(photo(s, 64, fake=s % 2 == traced))), bool(s % 2)) for s in seeds]


@pytest.mark.parametrize("traced", [True, False])
def test_a_signals_direction_is_learned_whichever_class_has_the_trace(photo, traced):
    train, val = examples(photo, range(20), traced), examples(photo, range(20, 32), traced)
    trained = fitting.fit("forensic", train, val, Context())
    members = trained.model.score([e.sample for e in val]).members
    assert list(members) == [
        "spectrum",
        "noise residual",
        "vanishing points",
        "light direction",
        "frequency",
        "geometry",
    ]
    assert roc_auc_score(labels(val), members["frequency"]) == 1
    assert roc_auc_score(labels(train), trained.out_of_fold) == 1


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


class CornerDetail:
    """Calls an image fake for fine detail in its top right corner."""

    def score(self, samples, context):
        corners = [np.asarray(sample.load().image, float)[:16, -16:] for sample in samples]
        return Output(np.array([np.abs(np.diff(corner, axis=0)).mean() - 9 for corner in corners]))

    def state(self):
        return {}, {}


def test_attention_finds_the_region_that_decides_and_stability_sees_it_compressed_away(photo):
    model = assemble(CornerDetail(), recipe="corner", method="corner", threshold=0.5)
    image = picture(photo(0, 64, fake=True))
    evidence = inspection.attention(model, image)
    assert np.argwhere(evidence).tolist() == [[0, 3]]
    assert evidence[0, 3] > 0
    verdicts = inspection.stability(model, image)
    assert verdicts["As it is"] == model.score_picture(image)
    assert len({verdict.probability for verdict in verdicts.values()}) == 6
