import numpy as np
import pytest
from PIL import Image

from core.audits.robustness.audit import audit_formats, audit_robustness, stored_formats
from core.audits.update import slow_audits_due
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.detectors.forensics.detector import ForensicDetector
from core.detectors.protocol import Output
from core.manifest.database import writing
from core.manifest.decisions import decide
from core.models import registry
from core.models.scoring import score_paths
from core.models.training import train
from core.reporting import formats
from core.reporting.report import report_html


@pytest.fixture
def png_fakes(workspace, image_tree, tmp_path):
    for label, suffix in (("real", "jpg"), ("fake", "png")):
        counts = {f"train/{label}": 12, f"val/{label}": 6, f"test/{label}": 16}
        image_tree(
            tmp_path / "images", counts, size=48, suffix=suffix, seed=len(suffix + label) + ord(label[0])
        )
    ingest(workspace, [tmp_path / "images"])
    split(workspace)
    train(workspace, "forensic")
    return workspace


def test_scores_are_those_of_converted_files_and_are_kept_with_the_robustness_audit(
    png_fakes, query, check_links, tmp_path
):
    audit = audit_formats(png_fakes, limit=6)
    audit_robustness(png_fakes, limit=2, only=["screenshot"])
    assert check_links(png_fakes, formats.overview(audit)) > 3
    [(quality,)] = query(png_fakes, "SELECT DISTINCT jpeg_quality FROM v_images WHERE label = 'real'")
    model, scores = (
        registry.load(png_fakes, None),
        "SELECT image_id, path, probability FROM experiment_scores",
    )
    for outcome, suffix in zip(audit.outcomes, ("png", "jpg", "png"), strict=True):
        rows = query(
            png_fakes, f"{scores} JOIN v_images USING (image_id) WHERE experiment = ?", outcome.experiment
        )
        assert len(rows) == 6
        for _, path, probability in rows:
            Image.open(path).save(converted := tmp_path / f"converted.{suffix}", quality=quality)
            assert probability == pytest.approx(next(score_paths(model, [converted])).probability)
    assert "All as JPEG of quality" in report_html(png_fakes, audit.model)
    assert stored_formats(png_fakes, audit.model).current
    shown = dict(query(png_fakes, "SELECT id, picture_id FROM images WHERE id = ?", rows[0][0]))
    decide(png_fakes, shown, "exclude", "ann", "grid")
    assert not stored_formats(png_fakes, audit.model).current
    assert "formats" in slow_audits_due(png_fakes, audit.model)


def test_a_model_that_reads_the_format_is_found_out(png_fakes, query, monkeypatch):
    def by_format(_, samples, context):
        return Output(np.array([50.0 if sample.load().lossless else -50.0 for sample in samples]))

    monkeypatch.setattr(ForensicDetector, "score", by_format)
    with writing(png_fakes) as connection:
        connection.exec_driver_sql("DELETE FROM predictions")
    audit = audit_formats(png_fakes)
    assert [outcome.auc.value for outcome in (audit.untouched, *audit.outcomes)] == [1, 0.5, 0.5, 0.5]
    assert "does clearly worse" in formats.sentence(audit)
