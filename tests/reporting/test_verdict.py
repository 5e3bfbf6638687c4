import pytest

from core.audits.evaluation.measure import evaluate
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.reporting.verdict import verdict


def tones(workspace):
    evaluate(workspace, "external")
    return {check.title: check.tone for check in verdict(workspace, "external").checks}


@pytest.mark.parametrize(("gap", "tone"), [(0.6, "good"), (0, "bad")])
def test_the_tone_follows_the_scores_and_untested_is_never_good(
    workspace, image_tree, external, tmp_path, gap, tone
):
    ingest(
        workspace,
        [image_tree(tmp_path / "images", {"real": 80, "fake": 80}, (32, 32))],
        RootOptions(split="test"),
    )
    split(workspace)
    external(workspace, gap=gap)
    assert verdict(workspace, "external").tone == "unknown"
    found = tones(workspace)
    assert found["Detecting fakes"] == found["False positives"] == tone
    assert found["New generators"] == found["Edited images"] == "unknown"
    assert verdict(workspace, "external").tone == ("caution" if tone == "good" else "bad")


def test_a_perfect_score_that_file_properties_match_is_not_trusted(workspace, image_tree, external, tmp_path):
    image_tree(tmp_path / "images", {"real": 70}, (32, 32))
    ingest(workspace, [image_tree(tmp_path / "images", {"fake": 70}, (32, 32), "png", seed=1)])
    split(workspace)
    external(workspace, gap=0.6)
    assert tones(workspace)["Shortcuts"] == "bad"
