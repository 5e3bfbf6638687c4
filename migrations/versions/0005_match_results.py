"""What `match` said about a selection joins the other stored results, where it starts as out of date."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("""
        INSERT INTO audits (kind, inputs, result, created_at)
        SELECT 'match ' || name, '', report, strftime('%Y-%m-%dT%H:%M:%SZ') FROM selections""")
    op.drop_column("selections", "report")
    op.execute("DELETE FROM audits WHERE kind LIKE 'shortcut baseline on %'")  # now part of each evaluation
