"""Counts of changes to the inputs of stored results, and the field's words in those results."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEYS = {
    "trial": "experiment",
    "alteration": "perturbation",
    "design": "scheme",
    "traits": "properties",
    "fakes_caught": "recall",
    "reals_passed": "specificity",
}


def upgrade() -> None:
    op.create_table(
        "input_versions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_input_versions"),
        sqlite_with_rowid=False,
    )
    for table, column in (("audits", "result"), ("selections", "report")):
        for old, new in KEYS.items():
            op.execute(f"""UPDATE {table} SET {column} = replace({column}, '"{old}": ', '"{new}": ')""")
