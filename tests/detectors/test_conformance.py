"""What every recipe must do. A new entry in the table is tested here unasked."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from core.detectors import recipes
from core.detectors.fitting import fit_calibrated
from core.detectors.protocol import Context, Example, UnreadableSamplesError, labels
from core.features.samples import Sample
from core.imaging import loader
from core.models import bundles, fitting
from core.models.scoring import score_paths

# In probability. bfloat16 kernels may sum in another order for another batch size.
TOLERANCE = 0.02
# Only what shortens a fit; the architectures are each recipe's own.
# One batch holds all the training images, since batch norm is too noisy on fewer.
_SHORT_RUN = {"head_epochs": 0, "epochs": 10, "batch": 16, "size": 64, "rate": 1e-3, "monitor": "last"}
QUICK = {"finetune": _SHORT_RUN, "probe": {"size": 56}, "ensemble": {"settings": {"auto": {"size": 56}}}}
EXTREME_SIZES = (40, 66_000), (1, 1), (5000, 1)  # the first is longer than a JPEG can be


@pytest.fixture(scope="module")
def examples(tmp_path_factory, photo):
    """12 for training, 4 for validation and 12 unseen. Fakes have a grid and a tint."""
    folder, made = tmp_path_factory.mktemp("images"), []
    for number in range(28):
        path, fake = folder / f"{number:02}.{'png' if number % 3 else 'jpg'}", number % 2 == 1
        image = photo(number, (96 + number % 5, 96), fake)
        Image.blend(image, Image.new("RGB", image.size, "blue"), 0.5 * fake).save(path)
        made.append(Example(Sample(str(path), 96), fake, group=str(number)))
    return made


@pytest.fixture(scope="module")
def extreme(tmp_path_factory, photo):
    folder = tmp_path_factory.mktemp("extreme")
    for size in EXTREME_SIZES:
        photo(99).resize(size).save(folder / f"{size[0]}.png", compress_level=1)
    return [Example(Sample(str(folder / f"{size[0]}.png"), min(size)), False) for size in EXTREME_SIZES]


@pytest.fixture(scope="module", params=recipes.RECIPES)
def trained(request, examples, extreme):
    """The images of extreme shape are among those that it is trained on."""
    recipe = recipes.recipe(request.param)
    settings = QUICK.get(recipes.recipe(recipe.lead or request.param).method)
    train, val = [*examples[:12], *extreme], examples[12:16]
    return fitting.fit(request.param, train, val, Context(), settings=settings)


def test_it_learns_a_planted_trace(trained, examples):
    unseen = examples[16:]
    logits = trained.model.score([example.sample for example in unseen]).logit
    assert roc_auc_score(labels(unseen), logits) >= 0.9  # by chance, one time in 130


def test_it_scores_alike_after_saving_alone_in_a_batch_and_through_score(trained, examples, tmp_path):
    model, samples = trained.model, [example.sample for example in examples[12:16]]
    batch = model.score(samples)
    assert batch.logit == pytest.approx(trained.val_logits, abs=1e-6)

    bundles.write(tmp_path / "saved", model.card, model.detector.state()[1], [])
    restored = bundles.read(tmp_path / "saved")
    assert restored.card == model.card
    assert restored.score(samples).logit == pytest.approx(batch.logit, abs=1e-6)

    alone = [restored.score_picture(loader.load(sample.source)).probability for sample in samples[:2]]
    assert alone == pytest.approx(batch.probability[:2], abs=TOLERANCE)
    scored = score_paths(restored, [sample.source for sample in reversed(samples)])
    assert [row.probability for row in scored] == pytest.approx(batch.probability[::-1], abs=TOLERANCE)
    assert len(restored.score([]).probability) == 0


@pytest.fixture
def unusable(examples, tmp_path):
    (tmp_path / "empty.jpg").touch()
    return {
        Sample(str(tmp_path / "gone.jpg"), 96): "missing",
        Sample(str(tmp_path / "empty.jpg"), 96): "empty file",
        replace(examples[0].sample, sha256="0" * 64): "changed since it was added",
    }


def test_it_scores_any_shape_and_says_why_a_file_has_no_score(trained, extreme, unusable):
    scores = trained.model.score([*unusable, *(example.sample for example in extreme)])
    assert np.isfinite(scores.probability).tolist() == [False] * len(unusable) + [True] * len(extreme)
    assert scores.reasons[: len(unusable)] == list(unusable.values())
    assert np.isnan(trained.model.score(list(unusable)).probability).all()


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_its_fit_names_every_file_that_it_cannot_use(name, examples, unusable):
    train = [*(Example(sample, True) for sample in unusable), *examples[1:3]]
    with pytest.raises(UnreadableSamplesError, match=r"gone\.jpg cannot be used \(missing\)") as raised:
        fit_calibrated(name, train, examples[12:16], Context())
    assert dict(raised.value.unreadable) == unusable
