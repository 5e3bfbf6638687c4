import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.audits import inspection
from core.detectors.protocol import Context, Example, Output, labels
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.models import fitting
from core.models.model import assemble


def picture(image):
    return DecodedImage(image, "JPEG", *image.size, lossless=False)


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
