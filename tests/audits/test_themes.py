import json

import numpy as np
import pytest
from scipy.stats import fisher_exact

from core.audits.themes.audit import audit_themes, stored_themes
from core.audits.themes.discovery import confirmed, propose_regions
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.features.text import text_embedding
from core.manifest.filters import ImageFilter, count_images, list_images
from core.reporting.themes import lead, theme_errors
from tests.embedded import direction, embed
from tests.review.made_up import MODEL, images, predict, say


def clustered(random, count=300):
    kind = random.integers(10, size=count)
    return kind, (random.normal(size=(10, 32))[kind] + random.normal(size=(count, 32))).astype(np.float32)


def themes(vectors, wrong, groups):
    regions = propose_regions(vectors, wrong, groups)
    return confirmed(regions, wrong, len(regions))


def test_a_planted_theme_is_found_once_and_tested_on_the_other_half():
    kind, vectors = clustered(random := np.random.default_rng(0), 600)
    wrong = random.random(600) < np.where(kind == 0, 0.9, 0.02)
    [found] = themes(vectors, wrong, np.arange(600))
    assert (found.inside == (kind == 0)).mean() > 0.98
    inside, errors = found.inside[found.measured], wrong[found.measured]
    table = [[(a & b).sum() for b in (errors, ~errors)] for a in (inside, ~inside)]
    assert found.p_value == pytest.approx(fisher_exact(table, "greater").pvalue, abs=0)


@pytest.mark.parametrize("copies", [1, 5])
def test_random_errors_give_no_theme_even_when_they_come_in_groups(copies):
    random, found = np.random.default_rng(1), 0
    for share in (0.0, 0.03, 0.1, 0.3, 1.0) * 10:
        groups = np.repeat(np.arange(200), copies)
        found += bool(themes(clustered(random, 200)[1][groups], (random.random(200) < share)[groups], groups))
    assert found <= 1


@pytest.fixture
def measured(workspace, image_tree, tmp_path):
    counts = {"test/real/kennel": 24, "test/real/garage": 60, "test/fake/alpha": 4}
    ingest(workspace, [image_tree(tmp_path / "images", counts, size=32)])
    split(workspace)
    subjects = {"kennel": "a puppy", "garage": "a car", None: "a cake"}
    embed(workspace, lambda image: text_embedding(subjects[image.source]) + 0.3 * direction(image.sha256))
    return workspace


def test_a_source_that_is_scored_high_is_named_and_its_numbers_lead_to_its_images(measured, cli):
    predict(measured, lambda image: 0.1 if image.source == "garage" else 0.9)
    [theme] = audit_themes(measured).themes
    assert (theme.name[:4], theme.label, theme.origins) == ("dogs", "real", {"kennel": 24})
    assert (theme.rate.hits, theme.rate.count, theme.rest.hits, theme.rest.count) == (12, 12, 0, 30)
    assert count_images(measured, ImageFilter(subset=theme.rest_subset)) == 30
    assert {i.source for i in list_images(measured, theme_errors(MODEL, theme), 99)} == {"kennel"}
    assert json.loads(cli("audit", "themes", "--json").stdout)["themes"][0]["name"] == theme.name
    say(measured, images(measured, source="kennel")[0], "fake")
    assert not stored_themes(measured, MODEL).current


def test_a_model_without_errors_has_no_theme(measured):
    predict(measured, lambda image: 0.1 if image.label == "real" else 0.9)
    assert lead(audit_themes(measured)).startswith("made-up has no error theme, because it has 0 false")
