import csv
import io

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from core.curation.splits.plan import SplitSettings
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.tables.base import Base
from core.spreadsheet import unguard, write_csv


def test_the_migrations_build_the_declared_tables(workspace):
    with reading(workspace) as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_saving_a_setting_keeps_comments_and_other_keys(workspace):
    workspace.settings_path.write_text("\ufeff# why\n[split]\nseed = 7\n")
    workspace.save_settings("split", {"hold_out": ['a"b']})
    assert workspace.settings("split", SplitSettings) == SplitSettings(['a"b'], seed=7)
    assert "# why" in workspace.settings_path.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[split]\nsede = 1", "no setting 'sede'"),
        ("[split]\nseed = 'x'", "seed"),
        ("[split", "not valid"),
        ("[splits]\nseed = 1", r"unknown section \[splits\].*\[split\]"),
        ("seed = 1", "seed in no section"),
    ],
)
def test_a_wrong_setting_is_named(workspace, text, message):
    workspace.settings_path.write_text(text)
    with pytest.raises(FauxlensError, match=message):
        workspace.settings("split", SplitSettings)


@given(st.text("'=+-@\t\r\n\",a1"))
def test_exported_text_is_never_a_formula_and_comes_back_whole(text):
    stream = io.StringIO(newline="")
    write_csv(stream, ["note", "score"], [[text, -1]])
    cell, number = list(csv.reader(io.StringIO(stream.getvalue(), newline="")))[1]
    assert not cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    assert (unguard(cell), number) == (text, "-1")
