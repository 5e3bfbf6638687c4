import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.audits.generators import schemes
from core.audits.generators.audit import GeneratorOptions, audit_generators
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.manifest.database import writing
from core.models import fitting
from core.reporting.generators import as_csv, as_latex, overview, sentence


def planned(workspace, scheme, repaired=True):
    return schemes.fits(scheme, schemes.pool(workspace, 1000, repaired=repaired), 1000, repaired=repaired)


@pytest.mark.parametrize("scheme", ["leave-out", "folds", "single"])
def test_no_fit_sees_its_test_groups_or_anything_held_out(held_out, scheme):
    with writing(held_out) as connection:
        connection.exec_driver_sql("UPDATE images SET fold = id % 3, group_id = id % 130")
    fits = planned(held_out, scheme)
    assert sum(fit.left_out for fit in fits) > 0
    for fit in fits:
        fitted = fit.train + fit.val
        assert fit.test
        assert not {item.example.group for item in fitted} & {item.example.group for item in fit.test}
        assert not {item.example.origin for item in fitted} & {
            "gamma",
            "scans",
            fit.name.removeprefix("without ") * (scheme == "leave-out"),
        }


def test_as_published_keeps_the_leak_that_repair_removes(workspace, image_tree, tmp_path):
    counts = {"train/real": 12, "train/fake/alpha": 12, "test/real": 3, "test/fake/alpha": 3}
    folder = image_tree(tmp_path / "set", counts, size=(32, 32))
    shutil.copy(min((folder / "test/fake/alpha").iterdir()), folder / "train/fake/alpha/leak.jpg")
    ingest(workspace, [folder])
    split(workspace)
    for repaired, leaks in ((True, 0), (False, 1)):
        [fit] = planned(workspace, "single", repaired)
        assert sum(item.example.sample.source.endswith("leak.jpg") for item in fit.train) == leaks
        assert len(fit.test) == 6


def test_the_matrix_is_measured_from_the_stored_scores(held_out, query, check_links, monkeypatch):
    audit = audit_generators(held_out, GeneratorOptions(recipe="forensic"))
    unseen = {(cell.trained, cell.tested) for cell in audit.cells if cell.unseen}
    assert unseen == {(f"without {name}", tested) for name in ("alpha", "beta") for tested in (name, "gamma")}
    for cell in audit.cells:
        sql = "SELECT label = 'fake', probability FROM experiment_scores JOIN v_images USING (image_id) "
        rows = query(
            held_out,
            sql + "WHERE experiment = ? AND (label = 'real' OR generator = ?)",
            cell.experiment,
            cell.tested,
        )
        assert cell.auc.value == pytest.approx(roc_auc_score(*np.array(rows).T))
    assert audit.pooled[0].recall_at_5_percent.count == 72
    assert check_links(held_out, overview(audit)) >= 4
    assert query(held_out, "SELECT * FROM v_models") == []

    fit, seeds = fitting.fit, []
    monkeypatch.setattr(
        fitting, "fit", lambda *args, **more: seeds.append(args[3].seed) or fit(*args, **more)
    )
    assert "Over 2 seeds" in sentence(
        audit_generators(held_out, GeneratorOptions(recipe="forensic", seeds=2))
    )
    assert seeds == [1, 1]


def test_names_stay_text_in_csv_and_latex(ingested):
    with writing(ingested) as connection:
        connection.exec_driver_sql(r"UPDATE images SET generator = '=a_b&\input{x}' WHERE generator = 'beta'")
    audit = audit_generators(ingested, GeneratorOptions("single", "forensic", as_published=True))
    assert {row["tested"] for row in csv.DictReader(as_csv(audit).splitlines())} == {
        "alpha",
        r"'=a_b&\input{x}",
    }
    assert r"Trained & =a\_b\&\textbackslash{}input\{x\} & alpha \\" in as_latex(audit)


def test_the_command_writes_its_files(ingested, cli, query, tmp_path):
    files = "--csv", tmp_path / "m.csv", "--latex", tmp_path / "m.tex"
    done = cli(
        "audit", "generators", "--design=single", "--recipe=forensic", "--as-published", "--json", *files
    )
    assert len(json.loads(done.stdout)["cells"]) == len(files[1].read_text().splitlines()) - 1 == 4
    assert files[3].read_text().count(r"\textbf") == 2
    assert query(ingested, "SELECT min(flagged = (probability >= 0.5)) FROM experiment_scores") == [(1,)]


def test_a_scheme_that_the_data_cannot_give_says_what_to_add(ingested):
    with pytest.raises(FauxlensError, match="`fold` column"):
        audit_generators(ingested, GeneratorOptions("folds", "forensic"))
    with pytest.raises(FauxlensError, match="raise the limit"):
        audit_generators(ingested, GeneratorOptions(recipe="forensic", limit=1))


def test_a_file_that_cannot_be_read_does_not_stop_the_audit(ingested, query):
    sql = "SELECT min(path) FROM v_images WHERE label = 'real' GROUP BY split"
    for (path,) in query(ingested, sql):
        Path(path).write_bytes(b"damaged")
    [(reals,)] = query(ingested, "SELECT count(*) FROM v_images WHERE label = 'real' AND split = 'test'")
    audit = audit_generators(ingested, GeneratorOptions(recipe="forensic"))
    assert [cell.false_positive_rate.count for cell in audit.cells] == [reals - 1] * 4
