"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Text

revision = "1"
down_revision = None


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _project_key() -> Column[int]:
    return Column("project_id", BigInteger, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "projects",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("companion_id", BigInteger, index=True),
        *_required(identity=Text, title=Text, own_settings=JSON, last_good_settings=JSON, setup_digest=Text),
        *_required(changed=Boolean, urgent=Boolean, answers=BigInteger, retrains=BigInteger),
        *_required(due_at=Double, not_before=Double, failures=BigInteger, lease_owner=Text, lease_until=Double),
        *_required(activity=Text, problems=JSON),
    )
    op.create_table(
        "tasks",
        _project_key(),
        Column("listed_in", BigInteger, primary_key=True),
        Column("id", BigInteger, primary_key=True),
        *_required(stamp=Text, content=JSON, published=JSON),
    )
    op.create_table(
        "downloads",
        _project_key(),
        Column("address_digest", Text, primary_key=True),
        *_required(fingerprint=Text, error=Text, failures=BigInteger, retry_at=Double),
    )
    op.create_table(
        "answers",
        Column("identity", Text, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("annotation", JSON),
        *_required(companion=Text, annotation_id=BigInteger, task_data=JSON),
    )
