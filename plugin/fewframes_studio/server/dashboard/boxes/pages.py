"""The routes. In addresses and on pages, frames count from 1."""

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fewframes.store.tables import VideoRow
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.reports.boxes import BoxReport
from fewframes_studio.server.dashboard.boxes import figures
from fewframes_studio.server.dashboard.boxes.stills import still, warm_up
from fewframes_studio.server.dashboard.boxes.stored_video import StoredVideo
from fewframes_studio.server.dashboard.boxes.timeline_chart import timeline_chart
from fewframes_studio.server.dashboard.boxes.why import explain
from fewframes_studio.server.dashboard.charts import COLOURS
from fewframes_studio.server.dashboard.context import PAGE_SIZE, context, page_number, project, reports

pages = Blueprint("boxes", __name__, url_prefix="/projects/<int:project_id>")

_ORDERS = {
    "f1": VideoRow.f1.asc().nulls_first(),
    "task": VideoRow.task_id,
    "title": VideoRow.title,
    "length": VideoRow.seconds.desc(),
    "human": VideoRow.human_frames.desc(),
    "queued": VideoRow.queued_frames.desc(),
    "needed": VideoRow.frames_needed.desc().nulls_last(),
}


@pages.get("/overview")
def overview() -> str:
    report = reports().read(BoxReport)
    return render_template(
        "boxes/overview.html",
        report=report,
        quality=figures.quality_chart(report),
        prefill=figures.prefill_chart(report),
        timing=figures.time_chart(report),
    )


@pages.get("/videos")
def videos() -> str:
    warm_up()
    sort, page = request.args.get("sort", "f1"), page_number()
    search = request.args.get("q", "").replace("\0", "")[:200]
    rows, total = reports().list_videos(search, _ORDERS.get(sort, _ORDERS["f1"]), PAGE_SIZE, (page - 1) * PAGE_SIZE)
    listing = {"total": total, "page": page, "has_next": total > page * PAGE_SIZE, "sort": sort, "search": search}
    return render_template("boxes/videos.html", rows=rows, **listing)


@pages.get("/videos/<fingerprint>")
def video(fingerprint: str) -> str:
    stored = StoredVideo(fingerprint)
    first = next(iter(stored.marks.queued or stored.marks.labelled), 0)
    frame = min(max(1, request.args.get("frame", first + 1, int)), stored.row.frames) - 1
    standing, why = explain(stored, frame)
    return render_template(
        "boxes/video.html",
        video=stored,
        frame=frame,
        standing=standing,
        why=why,
        classes=reports().read(BoxReport).classes,
        colours=COLOURS,
    )


@pages.get("/videos/<fingerprint>/timeline")
def timeline(fingerprint: str) -> Json:
    stored = StoredVideo(fingerprint)
    count = stored.row.frames
    first = min(max(1, request.args.get("first", 1, int)), count)
    last = min(max(first, request.args.get("last", count, int)), count)
    return timeline_chart(stored, range(first - 1, last))


@pages.get("/videos/<fingerprint>/<int:number>.jpg")
def picture(fingerprint: str, number: int) -> Response:
    row = reports().video(fingerprint)
    if row is None or not 1 <= number <= row.frames:
        abort(404, "There is no such frame.")
    jpeg = still(context().settings.data_dir, row.fingerprint, number - 1)
    return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


@pages.post("/videos/<fingerprint>/<int:number>/queue")
def queue(fingerprint: str, number: int) -> ResponseReturnValue:
    stored = StoredVideo(fingerprint)
    if not 1 <= number <= stored.row.frames:
        abort(404, "There is no such frame.")
    # Otherwise the page says why not, as after a second click.
    if stored.can_queue(number - 1):
        reports().add_wish(fingerprint, number - 1)
        context().schedule.hint(project().id, urgent=True)
    return redirect(url_for(".video", project_id=project().id, fingerprint=fingerprint, frame=number), 303)
