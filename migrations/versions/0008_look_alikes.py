"""Pairs of look-alikes, which share a split."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "look_alikes",
        sa.Column("first_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True),
        sa.Column("second_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True, index=True),
        sa.Column("similarity", sa.Double, nullable=False),
    )
    op.create_table(
        "look_alike_searches",
        sa.Column("picture_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True),
    )
