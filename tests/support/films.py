"""Edited videos with known concepts, and answering questions about them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fewframes_studio.labelstudio.companion import CONCEPTS, find_companion
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from tests.support import clips

RATE, SHOT_FRAMES = 10, 20
CHOICES = (
    '<Choices name="topics" toName="film" choice="multiple">'
    '<Choice value="ball" hint="A yellow ball"/><Choice value="fence"/></Choices>'
)
TIMELINE = (
    '<TimelineLabels name="when" toName="film"><Label value="ball" alias="B"/><Label value="fence"/></TimelineLabels>'
)


def concept_config(controls=CHOICES + TIMELINE):
    return f'<View><Video name="film" value="$clip" frameRate="{RATE}"/>{controls}</View>'


def picture(seed, concept, shift=0):
    canvas, random = clips.backdrop(seed), np.random.default_rng(seed)
    x, y = random.integers(90, 190), random.integers(80, 160)
    if concept == "ball":
        cv2.circle(canvas, (x + shift, y), 48, (250, 220, 20), -1)
        cv2.circle(canvas, (x + shift, y), 18, (20, 20, 160), -1)
    elif concept == "fence":
        for left in range(x - 80, x + 80, 24):
            cv2.rectangle(canvas, (left + shift, y - 60), (left + shift + 10, y + 60), (245, 245, 245), -1)
    return canvas


@dataclass
class Film:
    """shows: the concept in each shot, or None."""

    path: Path
    shows: list

    def shot_at(self, timestamp):
        return round(timestamp * RATE) // SHOT_FRAMES

    def truth(self, task):
        """For each of a task's shots."""
        shown = [self.shows[self.shot_at(shot["timestamp"])] for shot in task["data"]["shots"]]
        return ["Positive" if concept == task["data"]["concept"].lower() else "Negative" for concept in shown]


def film(path, count=36, seed=0):
    shows = [{1: "ball", 4: "fence"}.get(shot % 6) for shot in range(count)]
    pictures = [picture(seed + shot, shows[shot], frame) for shot in range(count) for frame in range(SHOT_FRAMES)]
    return Film(clips.encode(path, pictures, RATE, options={"preset": "ultrafast", "g": "20"}), shows)


def concepts_project(client, project):
    """The companion, once it serves tasks in our order."""
    found = find_companion(client, project, CONCEPTS)
    return found if found and found["model_version"] == MODEL_VERSION else None


def concept_result(task, words):
    """None leaves a cell blank."""
    control, shown = ("choice", "cell") if task["data"]["view"] == "grid" else ("verdict", "shot")
    return [
        {"from_name": f"{control}_{i}", "to_name": f"{shown}_{i}", "type": "choices", "value": {"choices": [word]}}
        for i, word in enumerate(words)
        if word
    ]
