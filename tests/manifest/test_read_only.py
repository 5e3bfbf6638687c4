import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from core.errors import BusyError, FauxlensError
from core.manifest.migrate import migrate
from core.manifest.read_only import readable_manifest
from core.workspace import Workspace

COUNT = "SELECT count(*) AS n FROM v_images WHERE source = 'edited'"
EDIT = "UPDATE images SET source = 'edited'"


@pytest.fixture
def as_reader(tmp_path):
    """`as_reader(workspace, *arguments)` runs a command for which the workspace is really read-only."""
    # Root obeys permissions once it has given up the capability that overrides them.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to obey permissions")

    def run(workspace, *arguments):
        subprocess.run(["chmod", "-R", "a-w", workspace.root], check=True)
        if (
            subprocess.run([*prefix, "touch", workspace.data_dir / "new"], capture_output=True).returncode
            == 0
        ):
            pytest.skip("permissions do not stop this user")
        command = [*prefix, sys.executable, "-m", "core.cli.main", "--workspace", workspace.root, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])

    yield run
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)


@pytest.mark.parametrize("state", ["closed", "in use", "snapshot with a log"])
def test_sql_sees_every_committed_row(ingested, as_reader, tmp_path, state):
    with closing(sqlite3.connect(ingested.manifest_path, isolation_level=None)) as owner:
        owner.execute(EDIT)
        if state == "closed":
            owner.close()
        elif state == "snapshot with a log":
            ignore = shutil.ignore_patterns("*-shm")
            ingested = Workspace(shutil.copytree(ingested.root, tmp_path / "snapshot", ignore=ignore))
        done = as_reader(ingested, "sql", COUNT, "--csv")
    assert done.stdout.split() == ["n", "80"], done.stderr


def test_a_backup_of_a_read_only_release_is_whole_and_writable(as_reader, tmp_path, query):
    shutil.unpack_archive(Path(__file__).parents[1] / "releases/0001.zip", tmp_path)
    workspace = Workspace(tmp_path / "workspace")
    before = workspace.manifest_path.read_bytes()
    done = as_reader(workspace, "backup", tmp_path / "backups", "--json")
    assert done.returncode == 0, done.stderr
    backup, shown = (
        Workspace(Path(json.loads(done.stdout)["path"])),
        json.loads((tmp_path / "shown.json").read_text()),
    )
    assert len(query(backup, "SELECT * FROM v_reviews")) == len(shown["views"]["v_reviews"])
    assert all(path.stat().st_mode & 0o200 for path in backup.root.rglob("*"))
    assert any(backup.models_dir.iterdir())
    assert workspace.manifest_path.read_bytes() == before
    assert "Name a folder" in as_reader(workspace, "backup").stderr


def test_a_write_during_an_unlocked_read_is_an_error(ingested, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(BusyError, match="while it was being read"), readable_manifest(ingested):  # noqa: SIM117
        with closing(sqlite3.connect(ingested.manifest_path, isolation_level=None)) as owner:
            owner.execute(EDIT)


def test_an_old_sqlite_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(FauxlensError, match=r"needs SQLite 3\.\d+"):
        migrate(Workspace(tmp_path))
    assert not any(tmp_path.iterdir())
