"""Results that manifest format 0001 stored still open, as out of date."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from core.audits.evaluation.measure import stored_evaluation
from core.audits.generators.audit import stored_generator_audits
from core.audits.lightness.audit import stored_lightness
from core.audits.robustness.audit import stored_robustness
from core.curation.matching.match import stored_match
from core.curation.shortcuts.audit import stored_shortcuts
from core.workspace import Workspace

# The archive has none of the slower results, so these give their keys as that format had them.
RATE = {"value": 0.5, "low": 0.1, "high": 0.9, "count": 4}
RATES = {"trial": "kept", "auc": RATE, "recall": RATE, "false_positive_rate": RATE}
OUTCOME = {"alteration": "jpeg", "strength": "90", "flipped": RATE, "changes": {}, **RATES}
CELL = {"trained": "alpha", "tested": "beta", "seed": 0, "unseen": True, **RATES}
RESULTS = [
    ("robustness", 1, {"model": "forensic-1", "revision": "", "untouched": OUTCOME, "outcomes": [OUTCOME]}),
    (
        "generators: auto, single",
        None,
        {"options": {"design": "single"}, "cells": [CELL], "pooled": [], "left_out": 0, "skipped": []},
    ),
]


def test_each_kind_of_result_opens_as_out_of_date(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0001.zip"), tmp_path)
    workspace = Workspace(tmp_path / "workspace")
    with closing(sqlite3.connect(workspace.manifest_path)) as manifest, manifest:
        insert = "INSERT INTO audits (kind, model_id, result, inputs, created_at) VALUES (?, ?, ?, '', '')"
        manifest.executemany(insert, [(kind, model, json.dumps(result)) for kind, model, result in RESULTS])
        audit = json.loads(
            manifest.execute("SELECT result FROM audits WHERE kind = 'shortcuts'").fetchone()[0]
        )
        report = {"name": "even", "settings": {}, "origins": [], "before": audit, "after": audit}
        manifest.execute("INSERT INTO selections (name, report) VALUES ('even', ?)", [json.dumps(report)])

    robustness, [generators] = stored_robustness(workspace, "forensic-1"), stored_generator_audits(workspace)
    shortcuts, match = stored_shortcuts(workspace), stored_match(workspace, "even")
    others = stored_evaluation(workspace, "auto-1"), stored_lightness(workspace, "forensic-1")
    assert [stored.current for stored in (robustness, generators, shortcuts, match, *others)] == [False] * 6
    assert robustness.value.outcomes[0].title == "JPEG quality 90"
    assert (generators.value.options.scheme, generators.value.cells[0].experiment) == ("single", "kept")
    assert match.value.after == shortcuts.value
    assert [found.name for found in shortcuts.value.properties] == [t["name"] for t in audit["traits"]]
