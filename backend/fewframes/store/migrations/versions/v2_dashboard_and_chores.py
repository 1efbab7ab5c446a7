"""What the dashboard shows and queues, and the chores that rounds hand out."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Text

revision = "2"
down_revision = "1"


def _create(table: str, key: dict[str, Any], required: dict[str, Any], **optional: Any) -> None:
    op.create_table(
        table,
        Column("project_id", BigInteger, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
        *(Column(name, kind, primary_key=True) for name, kind in key.items()),
        *(Column(name, kind, nullable=False) for name, kind in required.items()),
        *(Column(name, kind) for name, kind in optional.items()),
    )


def upgrade() -> None:
    for name in ("mode", "headline"):
        op.add_column("projects", Column(name, Text, nullable=False, server_default=""))
    op.add_column("projects", Column("progress", JSON, nullable=False, server_default="{}"))
    op.drop_column("projects", "activity")  # Not in a batch: copying the table would cascade.
    _create("incidents", {"began_at": Double, "subject": Text}, {"cause": Text}, ended_at=Double)
    _create("reports", {"name": Text}, {"content": JSON})
    counts = dict.fromkeys(("task_id", "frames", "human_frames", "queued_frames"), BigInteger)
    described = {**counts, "stamp": Text, "timeline_stamp": Text, "title": Text, "seconds": Double, "marks": JSON}
    _create("videos", {"fingerprint": Text}, described, f1=Double, frames_needed=BigInteger)
    _create("wishes", {"fingerprint": Text, "frame": BigInteger}, {})
    progress = {"place": BigInteger, "holder": Text, "failures": BigInteger, "not_before": Double, "error": Text}
    _create("chores", {"key": Text}, {"kind": Text, "content": JSON, **progress})
