"""Which images measure a model is computed when it is asked, as `v_predictions.measured`."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_table("overlaps")
