import numpy as np
from sqlalchemy import insert

from core.audits.evaluation.measure import evaluate
from core.audits.lightness.audit import audit_lightness
from core.audits.lightness.faces import examine
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.manifest.database import writing
from core.manifest.tables.audits import Lightness
from core.models.external import import_predictions
from core.reporting.lightness import overview, sentence
from core.reporting.verdict import verdict


def test_a_set_without_faces_says_so_and_is_examined_once(ingested, external, image_tree, query, tmp_path):
    ingest(ingested, [image_tree(tmp_path / "small", {"real": 3}, size=(63, 200), seed=1)])
    external(ingested)
    audit = audit_lightness(ingested, "external")
    assert sentence(audit) == "No face was found in 80 images, so there is no lightness to audit."
    assert query(ingested, "SELECT count(*), sum(face_found), max(band) FROM v_lightness") == [(80, 0, None)]
    assert examine(ingested) == 0


def test_errors_on_dark_faces_are_found_and_lead_to_their_images(
    workspace, image_tree, query, check_links, tmp_path
):
    ingest(
        workspace, [image_tree(tmp_path / "images", {"real": 110}, size=(32, 32))], RootOptions(split="test")
    )
    split(workspace)
    files = query(workspace, "SELECT picture_id, path FROM v_images")
    values = [*np.linspace(20, 80, 100).tolist(), *[None] * 10]
    flagged = [*range(12), 25, 45, 100]
    with writing(workspace) as connection:
        rows = [
            {"picture_id": c, "face_found": bool(v), "lightness": v}
            for (c, _), v in zip(files, values, strict=True)
        ]
        connection.execute(insert(Lightness), rows)
    table = tmp_path / "scores.csv"
    table.write_text(
        "path,score\n" + "".join(f"{path},{int(n in flagged)}\n" for n, (_, path) in enumerate(files))
    )
    import_predictions(workspace, table, "biased")

    audit = audit_lightness(workspace, "biased")
    reals = audit.classes[0]
    assert [(band.hits, band.count) for band in reals.bands] == [(12, 20), (1, 20), (1, 20), (0, 20), (0, 20)]
    assert reals.bands[-1].brief == "0.0% (0.0–16.1%)"
    assert (reals.no_face.basis, reals.faces_found.basis) == ("1 of 10", "100 of 110")
    assert "false-positive rate falls with lightness" in sentence(audit)
    assert check_links(workspace, overview(audit)) == 5
    evaluate(workspace, "biased")
    assert "darker and lighter faces" in verdict(workspace, "biased").headline
