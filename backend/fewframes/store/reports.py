"""What rounds leave for pages to show, and what pages leave for rounds to do."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from sqlalchemy import SQLColumnExpression, delete, func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import defer

from fewframes.store.database import Database
from fewframes.store.tables import ReportRow, VideoRow, WishRow


class VideoStamps(NamedTuple):
    row: str
    timeline: str


class Reports:
    def __init__(self, database: Database, project_id: int) -> None:
        self._database, self._project_id = database, project_id
        self._videos = select(VideoRow).filter_by(project_id=project_id)

    def read[Report: BaseModel](self, model: type[Report]) -> Report:
        """A project has one report of each model. It is blank until a round of this version has written it."""
        with self._database() as session:
            row = session.get(ReportRow, (self._project_id, model.__name__))
        try:
            return model.model_validate(row.content if row else {})
        except ValidationError:
            return model()

    def write(self, report: BaseModel) -> None:
        content = report.model_dump(mode="json")
        with self._database.begin() as session:
            session.merge(ReportRow(project_id=self._project_id, name=type(report).__name__, content=content))

    def video(self, fingerprint: str) -> VideoRow | None:
        with self._database() as session:
            return session.get(VideoRow, (self._project_id, fingerprint))

    def video_stamps(self) -> dict[str, VideoStamps]:
        stamps = self._videos.with_only_columns(VideoRow.fingerprint, VideoRow.stamp, VideoRow.timeline_stamp)
        with self._database() as session:
            return {fingerprint: VideoStamps(*rest) for fingerprint, *rest in session.execute(stamps)}

    def list_videos(
        self, title_has: str, order: SQLColumnExpression[Any], count: int, skip: int
    ) -> tuple[list[VideoRow], int]:
        """A page of them, without their marks, and how many match."""
        matching = self._videos.where(VideoRow.title.icontains(title_has, autoescape=True))
        page = matching.options(defer(VideoRow.marks)).order_by(order, VideoRow.task_id).offset(skip).limit(count)
        with self._database() as session:
            return list(session.scalars(page)), session.scalar(matching.with_only_columns(func.count())) or 0

    def write_videos(self, rows: Sequence[VideoRow], gone: Collection[str]) -> None:
        with self._database.begin() as session:
            for fingerprint in gone:
                session.execute(delete(VideoRow).filter_by(project_id=self._project_id, fingerprint=fingerprint))
            for row in rows:
                session.merge(row)

    def wishes(self) -> defaultdict[str, set[int]]:
        """Frames, by fingerprint."""
        frames = defaultdict(set)
        with self._database() as session:
            for row in session.scalars(select(WishRow).filter_by(project_id=self._project_id)):
                frames[row.fingerprint].add(row.frame)
        return frames

    def add_wish(self, fingerprint: str, frame: int) -> None:
        with suppress(IntegrityError), self._database.begin() as session:
            session.add(WishRow(project_id=self._project_id, fingerprint=fingerprint, frame=frame))

    def drop_wishes(self, fingerprint: str, frames: Collection[int]) -> None:
        if frames:
            wishes = delete(WishRow).filter_by(project_id=self._project_id, fingerprint=fingerprint)
            with self._database.begin() as session:
                session.execute(wishes.where(WishRow.frame.in_(frames)))
