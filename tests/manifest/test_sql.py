import csv
import io
import json
import re
from pathlib import Path

import pytest

from core.errors import FauxlensError
from core.manifest import sql
from core.manifest.sql_context import schema
from core.manifest.sql_examples import EXAMPLES

DOCS = (Path(__file__).parents[2] / "docs/sql.md").read_text()
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def rows(workspace, statement, limit=1000, **limits):
    with sql.query(workspace, statement, limit, **limits) as result:
        return list(result.rows)


def test_every_example_and_documented_query_runs(ingested, query):
    documented = re.findall(r"```sql\n(.*?)```", DOCS, re.DOTALL)
    assert len(documented) >= 3 and len(EXAMPLES) >= 12
    for statement in (*documented, *EXAMPLES.values()):
        assert rows(ingested, statement) == list(map(list, query(ingested, statement)))


def test_the_docs_describe_every_column_of_every_view(workspace):
    for view, columns in schema(workspace).items():
        section = DOCS.split(f"### `{view}`")[1].split("\n#")[0]
        assert [column for column in columns if f"`{column}`" not in section] == []


def test_nothing_but_reading_is_allowed(workspace, tmp_path):
    before, copy = workspace.manifest_path.read_bytes(), tmp_path / "copy.db"
    for statement in (
        "DELETE FROM roots RETURNING id",
        "WITH x AS (SELECT 1) INSERT INTO forgotten VALUES ('a', 'b')",
        "SELECT 1; DROP VIEW v_images",
        "UPDATE sqlite_master SET sql = ''",
        "CREATE TEMP TABLE t (x)",
        f"ATTACH '{copy}' AS other",
        f"VACUUM INTO '{copy}'",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA user_version = 5",
        "BEGIN IMMEDIATE",
        "SELECT load_extension('x')",
    ):
        with pytest.raises(FauxlensError, match="The query failed"):
            rows(workspace, statement)
    assert workspace.manifest_path.read_bytes() == before and not copy.exists()


def test_describing_and_table_functions_are_reading(workspace):
    assert rows(workspace, "PRAGMA table_info(v_images)")[0][1] == "image_id"
    assert rows(workspace, "SELECT name FROM pragma_table_info('v_models')")[0] == ["model"]
    assert rows(workspace, "SELECT value FROM json_each('[1, 2]');") == [[1], [2]]


@pytest.mark.parametrize(
    ("statement", "limits", "message"),
    [
        (f"{NUMBERS} SELECT count(*) FROM n", {"seconds": 0.2}, "stopped after 0.2 s"),
        ("SELECT instr(hex(zeroblob(4e6)), hex(zeroblob(2e6)) || 'x')", {"seconds": 0.2}, "stopped after"),
        ("SELECT zeroblob(1e9)", {}, "too big"),
        ("SELECT " + ", ".join(["hex(zeroblob(4e6))"] * 60), {}, "MB of memory"),
        (f"{NUMBERS} SELECT zeroblob(1000) FROM n", {"size": 10_000}, "too large"),
        ("-- nothing", {}, "no statement"),
        ("SELECT '\0'", {}, "null character"),
    ],
    ids=range(7),
)
def test_limits_end_a_query_with_a_reason(workspace, statement, limits, message):
    with pytest.raises(FauxlensError, match=message):
        rows(workspace, statement, **limits)


def test_a_cut_result_says_so(workspace):
    for count, truncated in ((3, False), (4, True)):
        with sql.query(workspace, f"{NUMBERS} SELECT i FROM n LIMIT {count}", 3) as result:
            assert (list(result.rows), result.truncated) == ([[1], [2], [3]], truncated)


def test_each_format_keeps_every_value_as_data(workspace, cli):
    statement = "SELECT '=1+1' AS a, 'é' || char(10, 27) AS a, x'ff' AS b, NULL AS c, -2 AS d, 1e999 AS e"
    expected = {"a": "=1+1", "a_2": "é\n\x1b", "b": "ff", "c": None, "d": -2, "e": "inf"}
    assert json.loads(cli("sql", statement, "--json").stdout) == [expected]
    table = list(csv.reader(io.StringIO(cli("sql", "-", "--csv", input=statement).stdout)))
    assert table == [list(expected), ["'=1+1", "é\n\x1b", "ff", "", "-2", "inf"]]
    assert cli("sql", statement).stdout.splitlines()[1].split() == ["=1+1", "é", "?", "ff", "-2", "inf"]
    assert json.loads(cli("sql", "SELECT 1 WHERE 0", "--json").stdout) == []
