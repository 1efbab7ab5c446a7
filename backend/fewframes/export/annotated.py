"""A video with its finished tracks: what every format is written from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from fewframes.boxes import Floats, Integers, Mask
from fewframes.tracks.track import Track
from fewframes.video.video import Video, read_stored_size

_RESERVED_ATTRIBUTES = ("human", "track_id")
_LONGEST_STEM = 48
"""In characters, each of which may take 4 of a file name's 255 bytes."""


class BoxTable(NamedTuple):
    """A row for each box, in the order of their frames. identities: the track's place in the video's list, from 1."""

    frames: Integers
    identities: Integers
    class_ids: Integers
    xyxy: Floats


def get_export_attributes(track: Track) -> dict[str, str]:
    """Return the track's attributes, with `region_` before a name that the formats use themselves."""
    return {f"region_{name}" if name in _RESERVED_ATTRIBUTES else name: text for name, text in track.attributes.items()}


@dataclass(frozen=True, eq=False)
class AnnotatedVideo:
    """number: no other video of the export has it. title: the file's name, as people know it.

    human_frames: on which a person vouches for every box. origin: what the export's contents say about its source.
    """

    number: int
    title: str
    video: Video
    tracks: Sequence[Track]
    human_frames: frozenset[int]
    origin: Mapping[str, object]

    @cached_property
    def name(self) -> str:
        """Unique, and safe in a file name on any system."""
        stem = re.sub(r"[^\w-]+", "_", PurePosixPath(self.title).stem)[:_LONGEST_STEM].strip("_")
        return f"{self.number}-{stem or 'video'}"

    def frame_name(self, frame: int) -> str:
        return f"{self.name}-{frame + 1:06d}"

    @cached_property
    def is_human(self) -> Mask:
        """(frames,)"""
        return np.isin(np.arange(len(self.video)), list(self.human_frames))

    @cached_property
    def stored_size(self) -> tuple[int, int]:
        """The width and height at which other tools decode the video."""
        return read_stored_size(self.video)

    def in_pixels(self, xyxy: Floats) -> Floats:
        """Of the displayed image, for formats that include the images."""
        return np.asarray(xyxy * np.array([self.video.width, self.video.height] * 2))

    def to_stored_pixels(self, xyxy: Floats) -> Floats:
        return np.asarray(xyxy * np.array(self.stored_size * 2))

    def table(self) -> BoxTable:
        frames = np.concatenate([np.zeros(0, int), *(track.frames for track in self.tracks)])
        xyxy = np.concatenate([np.zeros((0, 4)), *(track.xyxy for track in self.tracks)])
        order, class_ids = np.argsort(frames, kind="stable"), np.array([track.class_id for track in self.tracks], int)
        owners = np.repeat(np.arange(len(self.tracks)), [len(track.frames) for track in self.tracks])[order]
        return BoxTable(frames[order], owners + 1, class_ids[owners], xyxy[order])
