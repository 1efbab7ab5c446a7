"""The pictures and clips that a task shows of its shots."""

from collections.abc import Collection
from urllib.parse import urlsplit

import numpy as np

from fewframes.concepts.catalogue import Catalogue
from fewframes.video.encoding import encode_jpeg
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.layout import Shown
from fewframes_studio.labelstudio.concepts.sources import Sources
from fewframes_studio.labelstudio.frame_media import picture_and_clip
from fewframes_studio.labelstudio.media import browser_address

_PICTURE_SIDE = 1280


def show_units(
    client: Client,
    companion_id: int,
    sources: Sources,
    catalogue: Catalogue,
    units: Collection[int],
    looping: Collection[int],
) -> dict[int, Shown]:
    """An image is shown from where it is. A shot gets its key frame uploaded, and if `looping` a clip."""
    shown, files = {}, {}
    for unit in sorted(units):
        media_index = int(catalogue.media[unit])
        task_id = int(catalogue.tasks[media_index])
        address = sources.address_of(task_id)
        original = browser_address(client, task_id, address)
        if not sources.are_videos:
            shown[unit] = Shown(original)
            continue
        video, frame = sources.files.open(task_id, address, scan=False).video, int(catalogue.key_frames[unit])
        start, end = catalogue.starts[unit], catalogue.ends[unit]
        shown[unit] = Shown("", whole=original and f"{original.partition('#')[0]}#t={start + 0.002:.3f},{end:.3f}")
        size = video.size_within(_PICTURE_SIDE)
        if unit in looping:
            within = range(*np.searchsorted(video.timestamps, (start, end))) or range(frame, frame + 1)
            picture, clip = picture_and_clip(video, within, frame, size, hold=False)
            files[unit, "loop"] = f"shot{unit}.mp4", clip
        else:
            picture = encode_jpeg(video.picture(frame, size))
        files[unit, "picture"] = f"shot{unit}.jpg", picture
    for (unit, part), path in zip(files, client.upload(companion_id, list(files.values())), strict=True):
        shown[unit] = shown[unit]._replace(**{part: urlsplit(client.url).path + path})
    return shown
