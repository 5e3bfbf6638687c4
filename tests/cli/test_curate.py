import json
import shutil

from core.datasets.ingest import ingest


def test_the_commands_chain_and_report_as_json(ingested, cli, tmp_path):
    shutil.copy(next((tmp_path / "images/real/scans").iterdir()), tmp_path / "images/real/scans/copy.jpg")
    ingest(ingested)
    assert json.loads(cli("dedupe", "--hashes-only", "--json").stdout)["identical_copies"] == 1
    assert "Matching keeps 28 of 80" in cli("match", "few", "--per-generator", "4").stdout
    audit = json.loads(cli("audit", "shortcuts", "--selection", "few", "--json").stdout)
    exported = json.loads(cli("export", tmp_path / "few", "--selection", "few", "--json").stdout)
    assert exported["images"] == audit["images"] == len(list(tmp_path.glob("few/*/*/*.png")))


def test_export_does_not_replace_a_table_unasked(ingested, cli, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    assert cli("export", tmp_path / "labels.csv").returncode == 2
    assert (tmp_path / "labels.csv").read_text() == "mine"
