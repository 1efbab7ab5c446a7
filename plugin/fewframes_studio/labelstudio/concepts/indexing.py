"""The chore of a concept project: fetching and indexing a video, or a batch of images."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fewframes.concepts.index import PICTURE_SIDE, Indexer
from fewframes.errors import VideoError
from fewframes.limits import MB, MOST_TRANSCRIPT_BYTES
from fewframes.store.database import Database
from fewframes.video.images import read_image
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.video_files import VideoFiles
from fewframes_studio.settings import ServerSettings


class ConceptOrder(BaseModel):
    """media, transcripts: addresses, by task id."""

    of: Literal["concepts"] = "concepts"
    are_videos: bool
    longest_shot_s: float
    media: dict[int, str]
    transcripts: dict[int, str]

    def fill(self, project_id: int, client: Client, database: Database, settings: ServerSettings) -> bool:
        """A file that cannot be used is remembered with its cause, and fetched again later."""
        files = VideoFiles(client, database, settings, project_id, [*self.media.values(), *self.transcripts.values()])
        indexer, pictures = Indexer(settings, self.longest_shot_s), {}
        for task_id, address in self.transcripts.items():
            with suppress(VideoError):
                files.fetch(task_id, address, _check_transcript)
        for task_id, address in self.media.items():
            try:
                if self.are_videos:
                    indexed = files.open(task_id, address, scan=True)
                    if indexer.load(indexed.video.fingerprint) is None:
                        indexer.index_video(indexed)
                elif indexer.load((path := files.fetch(task_id, address)).name) is None:
                    pictures[path.name] = read_image(path, PICTURE_SIDE)
            except VideoError as error:
                files.refuse(address, error)
        if pictures:
            indexer.index_images(list(pictures), list(pictures.values()))
        return True


def _check_transcript(path: Path, _: str) -> None:
    if path.stat().st_size > MOST_TRANSCRIPT_BYTES:
        raise VideoError(f"the file is larger than {MOST_TRANSCRIPT_BYTES // MB} MB")
