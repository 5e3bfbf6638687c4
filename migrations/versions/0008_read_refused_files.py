"""The loader reads more kinds of file, so the next scan tries those that were refused again."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("UPDATE images SET stamp = -1 WHERE status NOT IN ('ok', 'missing', 'replaced', 'forgotten')")
