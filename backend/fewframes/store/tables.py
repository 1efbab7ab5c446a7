"""The tables. Every change here needs a migration. Times are seconds since the epoch."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, str: Text, float: Double, int: BigInteger}


class ProjectRow(Base):
    """A project on the platform that is connected, or that we have had a hint about."""

    __tablename__ = "projects"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # Tells a project from an earlier one with the same id. Empty unless it is connected.
    identity: Mapped[str] = mapped_column(default="")
    title: Mapped[str] = mapped_column(default="")
    companion_id: Mapped[int | None] = mapped_column(index=True)
    own_settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    last_good_settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    setup_digest: Mapped[str] = mapped_column(default="")
    # "boxes" or "concepts", and a line of figures for the list of projects.
    mode: Mapped[str] = mapped_column(default="")
    headline: Mapped[str] = mapped_column(default="")

    # What has been hinted at since the last round began.
    changed: Mapped[bool] = mapped_column(default=False)
    urgent: Mapped[bool] = mapped_column(default=False)
    answers: Mapped[int] = mapped_column(default=0)
    retrains: Mapped[int] = mapped_column(default=0)
    # In the future while hints are flooding in.
    calm_at: Mapped[float] = mapped_column(default=0)

    due_at: Mapped[float] = mapped_column(default=0)
    not_before: Mapped[float] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    lease_owner: Mapped[str] = mapped_column(default="")
    lease_until: Mapped[float] = mapped_column(default=0)
    progress: Mapped[dict[str, Any]] = mapped_column(default=dict)
    problems: Mapped[dict[str, Any]] = mapped_column(default=dict)


class TaskRow(Base):
    """A copy of a task of the project or of its companion, so that only changed tasks have to be read."""

    __tablename__ = "tasks"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    listed_in: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    stamp: Mapped[str]
    content: Mapped[dict[str, Any]]
    # What our prediction on it was made from, and how that stands.
    published: Mapped[dict[str, Any]] = mapped_column(default=dict)


class DownloadRow(Base):
    __tablename__ = "downloads"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    address_digest: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str] = mapped_column(default="")
    error: Mapped[str] = mapped_column(default="")
    failures: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[float] = mapped_column(default=0)


class AnswerRow(Base):
    """The journal of the companion's answers. Rows are only ever added, and outlive the project's own row.

    annotation: None records that a person deleted it.
    """

    __tablename__ = "answers"

    identity: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    companion: Mapped[str]
    annotation_id: Mapped[int]
    task_data: Mapped[dict[str, Any]]
    annotation: Mapped[dict[str, Any] | None]


class HeardRow(Base):
    """An answer as a webhook brought it. annotation: None for a deletion."""

    __tablename__ = "inbox"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float]
    companion: Mapped[str]
    annotation_id: Mapped[int]
    task_data: Mapped[dict[str, Any]]
    annotation: Mapped[dict[str, Any] | None]


class IncidentRow(Base):
    """A problem, kept after it is over so that an admin can see what happened."""

    __tablename__ = "incidents"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    began_at: Mapped[float] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    cause: Mapped[str]
    ended_at: Mapped[float | None]


class ReportRow(Base):
    """What a round has worked out for a page, so that the page has only to show it."""

    __tablename__ = "reports"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[dict[str, Any]]


class VideoRow(Base):
    """A distinct video as the last round left it. The columns are what its list shows and is sorted by."""

    __tablename__ = "videos"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    fingerprint: Mapped[str] = mapped_column(primary_key=True)
    # What the row and the video's timeline were made from.
    stamp: Mapped[str] = mapped_column(default="")
    timeline_stamp: Mapped[str] = mapped_column(default="")
    task_id: Mapped[int]
    title: Mapped[str]
    frames: Mapped[int]
    seconds: Mapped[float]
    human_frames: Mapped[int]
    queued_frames: Mapped[int]
    f1: Mapped[float | None]
    frames_needed: Mapped[int | None]
    marks: Mapped[dict[str, Any]]


class WishRow(Base):
    """A frame that an admin has put in the queue."""

    __tablename__ = "wishes"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    fingerprint: Mapped[str] = mapped_column(primary_key=True)
    frame: Mapped[int] = mapped_column(primary_key=True)


class ChoreRow(Base):
    """not_before: while it has a holder, and after a failure. error: of the last attempt that failed."""

    __tablename__ = "chores"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    place: Mapped[int]
    content: Mapped[dict[str, Any]]
    holder: Mapped[str] = mapped_column(default="")
    failures: Mapped[int] = mapped_column(default=0)
    not_before: Mapped[float] = mapped_column(default=0)
    error: Mapped[str] = mapped_column(default="")
