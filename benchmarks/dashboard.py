"""The server's start, its memory and the time of each page, on stored projects of either mode."""

import statistics
from pathlib import Path

import requests

from benchmarks.campaign import store_results
from fewframes.store.database import open_database
from tests.support.dashboard import log_in, served, store_large_project, stored_project

PROJECT = "/projects/1"
VIDEO = f"{PROJECT}/videos/v0"
PAGES = {
    "projects": "/",
    "overview": f"{PROJECT}/overview",
    "videos": f"{PROJECT}/videos",
    "videos, sorted": f"{PROJECT}/videos?page=2&sort=title",
    "problems": f"{PROJECT}/problems",
    "downloads": f"{PROJECT}/downloads",
    "video": VIDEO,
    "timeline": f"{VIDEO}/timeline",
    "timeline, zoomed": f"{VIDEO}/timeline?first=50000&last=52000",
    "full-HD frame": f"{VIDEO}/48.jpg",
    "concept reports": "/projects/2/reports",
    "teams": "/projects/2/teams",
    "gallery": "/projects/2/gallery",
}


def store_concept_project(folder, videos):
    database = open_database(None, folder)
    stored_project(database, 2, "News archive", "concepts")
    database.kw["bind"].dispose()
    store_results(folder / "projects" / "2-a", videos)


def run(data: Path, work: Path) -> dict[str, float]:
    figures = {}
    for videos in (100, 1000):
        folder, size = work / str(videos), f"{videos} videos"
        folder.mkdir()
        with served(folder) as (url, server, start_s), requests.Session() as http:
            store_large_project(folder, videos)
            store_concept_project(folder, videos)
            log_in(http, "sesame", f"{url}/login")
            for name, page in PAGES.items():
                replies = [http.get(url + page) for _ in range(10)]
                assert all(reply.ok and reply.url == url + page for reply in replies), page
                times = [reply.elapsed.total_seconds() * 1000 for reply in replies]
                figures[f"{size}, {name}, median ms"] = statistics.median(times)
                figures[f"{size}, {name}, worst ms"] = max(times)
            figures[f"{size}, start s"] = start_s
            figures[f"{size}, server MB"] = server.memory_info().rss / 1e6
            figures[f"{size}, frame decoder MB"] = sum(child.memory_info().rss for child in server.children()) / 1e6
    return figures
