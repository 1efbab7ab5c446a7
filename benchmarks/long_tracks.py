"""A long video and its tracks, made by repeating the ground truth of a short one."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from benchmarks.footage import repeated
from fewframes.mot import read_boxes
from fewframes.tracks.track import Track
from fewframes.video.video import Video
from tests.support import clips
from tests.support.studio import config

RATE = 30
HOUR = 3600 * RATE
CONFIG = config(["person"], f'frameRate="{RATE}"')


def tiny_video(path: Path, frames: int) -> Video:
    """In whole seconds."""
    second = clips.encode(path.with_stem("second"), [clips.backdrop(0, (64, 48))] * RATE, RATE, options={"bf": "0"})
    return Video.open(repeated(second, frames // RATE, path))


def repeated_tracks(data: Path, frames: int) -> list[Track]:
    """Each repeat has new identities, and its own smooth error of 2% of a box's size, as a detector's tracks have."""
    folder, random, tracks = data / "boxes" / "pets09-s2l1", np.random.default_rng(0), []
    video = Video.open(folder / "video.mp4")
    truth = read_boxes(folder / "gt.txt", len(video), (video.width, video.height))
    for start in range(0, frames, len(video)):
        for identity in np.unique(truth.identities):
            rows = np.flatnonzero((truth.identities == identity) & (start + truth.frames < frames))
            if len(rows):
                xyxy, error = truth.xyxy[rows], gaussian_filter1d(random.normal(size=(len(rows), 4)), 5, axis=0)
                xyxy = xyxy + 0.02 * error / error.std() * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
                tracks.append(Track(0, start + truth.frames[rows], xyxy.clip(0, 1), np.full(len(rows), 0.9)))
    return sorted(tracks, key=lambda track: track.frames[0])
