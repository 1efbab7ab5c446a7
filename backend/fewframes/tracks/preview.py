"""A copy of a video with its tracks drawn on it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps

from fewframes.boxes import Floats, Picture
from fewframes.files import replacing
from fewframes.progress import Progress
from fewframes.tracks.track import Track
from fewframes.video.encoding import write_mp4
from fewframes.video.video import Video

_LONGEST_SIDE = 1280
_COLOURS = [tuple(round(255 * share) for share in colormaps["tab10"](index)[:3]) for index in range(10)]


def write_preview(
    path: Path,
    video: Video,
    tracks: Sequence[Track],
    classes: Sequence[str],
    human_frames: Collection[int],
    progress: Progress,
) -> None:
    """Each track has a colour and its number. Human frames have thick boxes."""
    size = video.size_within(_LONGEST_SIDE)
    names = [f"class {name}" if name.isdigit() else name for name in classes]
    shown: dict[int, list[tuple[int, int, Floats]]] = defaultdict(list)
    for number, track in enumerate(tracks, 1):
        for frame, xyxy in zip(track.frames.tolist(), track.xyxy, strict=True):
            shown[frame].append((number, track.class_id, xyxy))

    def pictures() -> Iterator[Picture]:
        for frame, picture in enumerate(video.pictures(range(len(video)), size)):
            for number, class_id, xyxy in shown[frame]:
                left, top, right, bottom = np.rint(xyxy * np.tile(size, 2)).astype(int).tolist()
                colour, text = _COLOURS[number % len(_COLOURS)], f"#{number} {names[class_id]}"
                cv2.rectangle(picture, (left, top), (right, bottom), colour, 4 if frame in human_frames else 2)
                cv2.putText(
                    picture, text, (left, max(12, top - 5)), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 2, cv2.LINE_AA
                )
            progress("Drawing the preview", frame + 1, len(video))
            yield picture

    with replacing(path) as temporary:
        write_mp4(temporary, pictures(), size, video.rate)
