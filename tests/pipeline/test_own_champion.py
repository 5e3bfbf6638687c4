"""`retrain` with a user's own detector as champion."""

import pytest

from core.datasets.ingest import ingest
from core.detectors.added import function as functions
from core.detectors.added.detector import NotRunnableError
from core.manifest.runs import recorded
from core.models import history, promotion, registry
from core.models.adding import add_function
from core.pipeline.challenger import run_challenger


@pytest.fixture(autouse=True)
def _own_champion(trained):
    add_function(trained, "mine", lambda images: [image.getpixel((9, 9))[0] / 255 for image in images])
    promotion.promote(trained, "mine")


def test_a_better_challenger_does_not_replace_it(trained):
    with recorded(trained, "run") as journal:
        outcome = run_challenger(journal, "forensic")
    assert history.judgements(trained, outcome.challenger)[0].judgement.outcome == "passed"
    assert (outcome.outcome, registry.champion(trained)) == ("kept", "mine")
    assert f"fauxlens models promote {outcome.challenger}" in outcome.reason


def test_the_run_fails_if_it_cannot_score_new_images(trained, arrive):
    functions._functions.clear()
    arrive(1)
    ingest(trained)
    with pytest.raises(NotRunnableError, match="mine cannot run here"), recorded(trained, "run") as journal:
        run_challenger(journal)
