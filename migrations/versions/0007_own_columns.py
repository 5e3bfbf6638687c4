"""The user's own columns, and arrival times from one of them."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("images", sa.Column("arrived_at", sa.Text()))
    op.add_column("images", sa.Column("row_digest", sa.Integer()))
    op.create_table(
        "attribute_names",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_attribute_names"),
        sa.UniqueConstraint("name", name="uq_attribute_names_name"),
    )
    op.create_table(
        "attributes",
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("name_id", sa.Integer(), nullable=False),
        sa.Column("value", sa.BLOB(), nullable=False),
        sa.PrimaryKeyConstraint("image_id", "name_id", name="pk_attributes"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_attributes_image_id"),
        sa.ForeignKeyConstraint(["name_id"], ["attribute_names.id"], name="fk_attributes_name_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_attributes_value", "attributes", ["name_id", "value"])
