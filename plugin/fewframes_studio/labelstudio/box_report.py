"""Storing what the dashboard shows of a box project."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from fewframes.digest import digest
from fewframes.loop.platform import Footage, Outcome
from fewframes.loop.round import Round
from fewframes.loop.standing import Standing
from fewframes.loop.timeline import Timelines
from fewframes.selection.reason import Reason
from fewframes.selection.strategies import frame_scores
from fewframes.store.reports import Reports
from fewframes.store.tables import VideoRow
from fewframes_studio.labelstudio.effort import measure_effort
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings
from fewframes_studio.labelstudio.frame_media import file_name
from fewframes_studio.labelstudio.frame_tasks import FrameTasks
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.video_tasks import VideoTask, VideoTasks
from fewframes_studio.reports.boxes import BoxReport, Marks

_MOST_QUALITY_POINTS = 400


class BoxReporter:
    def __init__(
        self, link: Link, settings: BoxProjectSettings, folder: Path, videos: VideoTasks, frames: FrameTasks | None
    ) -> None:
        self._link, self._settings, self._videos, self._frames = link, settings, videos, frames
        self._timelines, self._reports = Timelines(folder), Reports(link.database, link.source["id"])
        self._stored = self._reports.video_stamps()
        present = self._timelines.fingerprints()
        self._timeline_stamps = {key: stamps.timeline for key, stamps in self._stored.items() if key in present}

    def has_timeline(self, fingerprint: str, outcome_stamp: str | None) -> bool:
        return self._timeline_stamps.get(fingerprint) == self._timeline_stamp(fingerprint, outcome_stamp)

    def write_timeline(self, outcome: Outcome) -> None:
        self._link.lease.renew()
        analysis, video = outcome.analysis, outcome.analysis.footage.video
        numbers = self._item(video.fingerprint).slots.numbers_of(np.arange(len(video)))
        self._timelines.write(video.fingerprint, analysis.timeline(numbers), analysis.tracks)
        self._timelines.write_scores(
            video.fingerprint, *frame_scores([analysis.candidates()], self._settings.strategy, 0)
        )
        self._timeline_stamps[video.fingerprint] = self._timeline_stamp(video.fingerprint, outcome.stamp)

    def write_if_behind(self, round_: Round) -> None:
        """New videos should be listed while they are being scored."""
        if len(self._stored) != len(round_.project.footage):
            self.write(round_)

    def write(self, round_: Round) -> None:
        self._link.lease.renew()
        project, queued, reasons = round_.project, defaultdict(list), defaultdict[int, dict[int, Reason]](dict)
        for pick in () if project.paused else sorted(round_.queue.picks):
            queued[pick.video].append(pick.frame)
        for pick, reason in round_.queue.reasons.items():
            reasons[pick.video][pick.frame] = reason
        for index, scores in round_.queue.scores.items():
            self._timelines.write_scores(project.footage[index].video.fingerprint, scores)
        standings = list(map(round_.survey.standing, range(len(project.footage))))
        rows = [
            self._changed_row(footage, standings[index], queued[index], reasons[index])
            for index, footage in enumerate(project.footage)
        ]
        gone = self._stored.keys() - self._videos.by_video.keys() if project.complete else set()
        for fingerprint in gone:
            self._timelines.remove(fingerprint)
        report = self._report(round_, standings, sum(map(len, queued.values())))
        self._link.lease.renew()
        self._reports.write_videos(list(filter(None, rows)), gone)
        self._reports.write(report)
        self._link.schedule.update(self._link.source["id"], headline=report.headline)
        self._stored = self._reports.video_stamps()

    def _item(self, fingerprint: str) -> VideoTask:
        return min(self._videos.by_video[fingerprint], key=lambda item: item.task.id)

    def _timeline_stamp(self, fingerprint: str, outcome_stamp: str | None) -> str:
        can_be_asked = self._settings.frame_tasks or bool(self._videos.unanswered(fingerprint))
        return digest(outcome_stamp, self._item(fingerprint).rate, self._settings.frame_tasks, can_be_asked)

    def _changed_row(
        self, footage: Footage, standing: Standing, queued: list[int], reasons: dict[int, Reason]
    ) -> VideoRow | None:
        video, item = footage.video, self._item(footage.video.fingerprint)
        labelled, passed = sorted(footage.labels), sorted(footage.passed)
        timeline = self._timeline_stamps.get(video.fingerprint, "")
        stamp = digest(
            item.task.id, item.address, standing.f1, standing.frames_needed, labelled, queued, passed, timeline
        )
        if video.fingerprint in self._stored and self._stored[video.fingerprint].row == stamp:
            return None
        old = self._reports.video(video.fingerprint) if video.fingerprint in self._stored else None
        reasons = Marks.model_validate(old.marks if old else {}).reasons | reasons
        return VideoRow(
            project_id=self._link.source["id"],
            fingerprint=video.fingerprint,
            stamp=stamp,
            timeline_stamp=timeline,
            task_id=item.task.id,
            title=file_name(item.address) or f"Task {item.task.id}",
            frames=len(video),
            seconds=video.duration,
            human_frames=len(labelled),
            queued_frames=len(queued),
            f1=standing.f1,
            frames_needed=standing.frames_needed,
            marks=Marks(labelled=labelled, queued=queued, passed=passed, reasons=reasons).model_dump(mode="json"),
        )

    def _report(self, round_: Round, standings: Sequence[Standing], queued: int) -> BoxReport:
        estimates = [standing.f1 for standing in standings if standing.f1 is not None]
        efforts, recent = measure_effort(self._frames.tasks if self._frames else [])
        report = BoxReport(
            classes=list(round_.project.classes),
            videos=len(standings),
            unverified=len(standings) - len(estimates),
            at_target=sum(standing.frames_needed == 0 for standing in standings),
            human_frames=sum(len(footage.labels) for footage in round_.project.footage),
            queued_frames=queued,
            f1=mean(estimates) if estimates else None,
            target=standings[0].target if standings else None,
            frames_needed=sum(standing.frames_needed or 0 for standing in standings) if estimates else None,
            quality=self._reports.read(BoxReport).quality,
            efforts=efforts,
            recent=recent,
        )
        if report.f1 is not None and round_.project.complete:
            # Points beyond the present count belong to answers that have since been deleted.
            earlier = sorted(point for point in report.quality.items() if point[0] < report.human_frames)
            thinned = earlier[::2] if len(earlier) >= _MOST_QUALITY_POINTS else earlier
            report.quality = dict([*thinned, (report.human_frames, round(report.f1, 4))])
        return report
