import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory

from core.errors import FauxlensError
from core.manifest import migrate as migrating
from core.manifest.decisions import decide
from core.manifest.migrate import migrate
from core.workspace import Workspace

HEAD = ScriptDirectory(str(migrating.MIGRATIONS)).get_current_head()
REBUILD = """
    with op.batch_alter_table("contents", recreate="always") as batch:
        batch.add_column(sa.Column("trial", sa.Text))"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def add(body):
        folder = shutil.copytree(migrating.MIGRATIONS, tmp_path / "migrations")
        header = (
            f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = '9999', '{HEAD}'\n"
        )
        (folder / "versions" / "9999_trial.py").write_text(f"{header}def upgrade():{body}")
        monkeypatch.setattr(migrating, "MIGRATIONS", folder)

    return add


def plain(path, script):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(script).fetchall()


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.iterdump())


def test_a_migration_backs_up_and_keeps_views_and_children(ingested, next_release):
    path = ingested.manifest_path
    decide(ingested, {1: 1}, "fake", "first", "all")
    plain(path, "INSERT INTO claims SELECT id, 'tab', 0 FROM pictures")
    plain(
        path,
        "CREATE VIEW \"my view: 100%\" AS SELECT count(*), ':x' FROM v_images JOIN contents USING (sha256)",
    )
    before, images = dump(path), plain(path, "SELECT * FROM v_images")
    next_release(REBUILD)
    migrate(ingested)
    assert plain(path, 'SELECT * FROM "my view: 100%"') == [(80, ":x")]
    assert plain(path, "SELECT count(trial), (SELECT count(*) FROM claims) FROM contents") == [(0, 80)]
    assert plain(path, "SELECT * FROM v_images") == images
    assert dump(ingested.backups_dir / f"before-migration-{HEAD}.db") == before


@pytest.mark.parametrize("fault", ["raise RuntimeError", "op.execute('DELETE FROM contents')"])
def test_a_migration_that_fails_or_orphans_rows_changes_nothing(ingested, next_release, fault):
    before = dump(ingested.manifest_path)
    next_release(f"{REBUILD}\n    {fault}")
    with pytest.raises((RuntimeError, FauxlensError)):
        migrate(ingested)
    assert dump(ingested.manifest_path) == before


@pytest.mark.parametrize("command", [["sql", "SELECT 1"], ["retrain"], ["prune"]])
def test_a_manifest_from_a_newer_release_is_refused_untouched(workspace, cli, command):
    plain(workspace.manifest_path, "UPDATE alembic_version SET version_num = '9999'")
    before = workspace.manifest_path.read_bytes()
    done = cli(*command)
    assert done.returncode == 1 and "newer Fauxlens" in done.stderr
    assert workspace.manifest_path.read_bytes() == before


def test_another_program_s_database_is_left_alone(tmp_path):
    (workspace := Workspace(tmp_path)).data_dir.mkdir()
    plain(workspace.manifest_path, "CREATE TABLE theirs (x)")
    with pytest.raises(FauxlensError, match="another program"):
        migrate(workspace)
    assert plain(workspace.manifest_path, "SELECT name FROM sqlite_master") == [("theirs",)]
