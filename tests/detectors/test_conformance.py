"""What every recipe must do. A new entry in the table is tested here unasked."""

import numpy as np
import pytest

from core.detectors import recipes
from core.detectors.protocol import Context, Example
from core.features.samples import Sample
from core.imaging import loader
from core.models import bundles, fitting
from core.models.scoring import score_paths

# In probability. bfloat16 kernels may sum in another order for another batch size.
TOLERANCE = 0.02
# Only what shortens a fit; the architectures and the preprocessing are each recipe's own.
QUICK = {"finetune": {"head_epochs": 0, "epochs": 1, "batch": 6, "size": 64}}


@pytest.fixture(scope="module")
def examples(tmp_path_factory, photo):
    folder, made = tmp_path_factory.mktemp("images"), []
    for number in range(17):
        path, fake = folder / f"{number:02}.{'png' if number % 3 else 'jpg'}", number % 2 == 1
        photo(number, (96 + number, 96), fake).save(path)
        made.append(Example(Sample(str(path), 96), fake, group=str(number)))
    return made


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_recipe_scores_alike_after_saving_alone_in_a_batch_and_through_score(name, examples, tmp_path):
    settings = QUICK.get(recipes.recipe(name).method)
    trained = fitting.fit(name, examples[:12], examples[12:], Context(), settings=settings)
    model, samples = trained.model, [example.sample for example in examples[12:]]
    batch = model.score(samples)
    assert batch.logit == pytest.approx(trained.val_logits, abs=1e-6)
    assert np.ptp(batch.logit) > 0

    bundles.write(tmp_path / "saved", model.card, model.detector.state()[1], [])
    restored = bundles.read(tmp_path / "saved")
    assert restored.card == model.card
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8 no picture")
    *same, broken = restored.score([*samples, Sample(str(tmp_path / "broken.jpg"), 96)]).logit
    assert np.isnan(broken)
    assert same == pytest.approx(batch.logit, abs=1e-6)

    alone = [restored.score_picture(loader.load(sample.source)).probability for sample in samples[:3]]
    assert alone == pytest.approx(batch.probability[:3], abs=TOLERANCE)
    scored = score_paths(restored, [sample.source for sample in reversed(samples)])
    assert [row.probability for row in scored] == pytest.approx(batch.probability[::-1], abs=TOLERANCE)
    assert len(restored.score([]).probability) == 0
