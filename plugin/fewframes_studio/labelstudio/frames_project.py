"""The steps that bring the frames project in line with the video project at the start of a round."""

from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.adoption import ProjectContent, open_companion, replace_imported_media
from fewframes_studio.labelstudio.config import VideoConfig, frame_labels
from fewframes_studio.labelstudio.frame_tasks import FrameTasks
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.relabelling import keep_labels_in_step, list_removed_labels, with_former_names
from fewframes_studio.labelstudio.renames import report_removed_labels
from fewframes_studio.labelstudio.video_tasks import VideoTasks


def open_frames_project(
    link: Link, config: VideoConfig, videos: VideoTasks, label_config: str | None, is_fetching: bool
) -> Json | None:
    """Find or adopt the frames project. With `label_config`, a missing one is created."""

    def shares_labels(project: Json, _: Json) -> bool:
        names = {label.stored for label in frame_labels(project["label_config"])}
        return not names or any(label.stored in names for label in config.labels)

    content = ProjectContent(fingerprints=videos.by_video.keys(), is_fetching=is_fetching, shares_labels=shares_labels)
    return open_companion(link, companion.FRAMES, label_config, content)


def sync_frames_project(link: Link, config: VideoConfig, project: Json, frames: FrameTasks) -> None:
    """Update the labels of `project`, the media of its imported tasks, and the tasks of deleted videos."""
    removed = list_removed_labels(config.labels, link.settings.renamed_labels, project, frames.list_answered_labels())
    report_removed_labels(link, removed, config.classes)
    keep_labels_in_step(link.client, project, with_former_names(config.labels, project), frames.labels_in_use)
    replace_imported_media(link, project, frames.tasks, frames.replace_media)
    frames.close_orphaned_tasks()
