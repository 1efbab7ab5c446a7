"""The answers that webhooks bring, and the pause in a flood of them."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("projects", Column("calm_at", Double, nullable=False, server_default="0"))
    op.create_table(
        "inbox",
        Column("project_id", BigInteger, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
        Column("key", Text, primary_key=True),
        Column("at", Double, nullable=False),
        Column("companion", Text, nullable=False),
        Column("annotation_id", BigInteger, nullable=False),
        Column("task_data", JSON, nullable=False),
        Column("annotation", JSON),
    )
