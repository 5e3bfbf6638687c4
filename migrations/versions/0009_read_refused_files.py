"""The loader reads more kinds of file, so the next scan tries those that were refused again."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("UPDATE images SET stamp = -1 WHERE status NOT IN ('ok', 'missing', 'replaced', 'forgotten')")
