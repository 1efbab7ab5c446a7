"""What each mode adds to the pages that every project has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flask import Blueprint

from fewframes_studio.server.dashboard.boxes import pages as boxes
from fewframes_studio.server.dashboard.concepts import pages as concepts


@dataclass(frozen=True)
class Mode:
    """tabs: endpoints by title; the first is the project's front page.

    exports: a title and a line of help for each format of `fewframes export`.
    """

    pages: Blueprint | None = None
    tabs: Mapping[str, str] = field(default_factory=dict)
    exports: Mapping[str, tuple[str, str]] = field(default_factory=dict)


MODES = {
    "boxes": Mode(
        boxes.pages,
        {"Overview": "dashboard.boxes.overview", "Videos": "dashboard.boxes.videos"},
        {
            "coco": ("COCO", "Every frame as a picture, with its boxes in one JSON file."),
            "yolo": ("YOLO", "Every frame as a picture, with a text file of its boxes."),
            "mot": ("MOTChallenge", "Tracks with their identities, as text."),
            "cvat": ("CVAT for video", "Tracks as XML, to go on editing in CVAT."),
            "model": ("Detector", "The trained model, for use on other videos."),
        },
    ),
    "concepts": Mode(
        concepts.pages,
        {name.title(): f"dashboard.concepts.{name}" for name in ("reports", "gallery", "teams")},
        {
            "csv": (
                "CSV tables",
                "The merged labels, each concept's top 2,000 shots with their times, and every answer.",
            )
        },
    ),
    # Until a round has been able to read the project's settings.
    "": Mode(),
}
