import os

from core.workspace import Workspace


def test_without_weights_the_demo_still_shows_its_planted_faults(cli, tmp_path, query):
    offline = {"XDG_CACHE_HOME": str(tmp_path), "HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    output = cli("demo", env=os.environ | offline, check=True).stdout
    assert "weights" in output
    assert "format" in output
    assert not (tmp_path / "workspace").exists()

    demo = Workspace(tmp_path / "fauxlens" / "demo")
    faults = "sum(status != 'ok'), sum(label_state = 'conflict'), count(provenance)"
    assert query(demo, f"SELECT {faults} FROM v_images") == [(1, 2, 6)]
    copies = "SELECT count(*), count(cluster_id), count(left_out) FROM v_images WHERE path LIKE '%/copy-of-%'"
    assert query(demo, copies) == [(11, 11, 6)]
