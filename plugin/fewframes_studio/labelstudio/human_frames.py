"""The frames of a video annotation that a person vouches for: they added or moved a keyframe, or marked it Done."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from fewframes.boxes import Boxes, Floats
from fewframes_studio.labelstudio.config import VideoConfig
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.rectangles import check_box_count, class_of, shape_of, to_xyxy
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import REGION_PREFIX, SEAL, marked_numbers, seal_of

_ATTRIBUTE_VALUE_KEYS = {"choices": "choices", "textarea": "text", "rating": "rating", "number": "number"}
"""By the type of a per-region result."""


def read_human_frames(
    result: Sequence[Json], predictions: Sequence[Json], slots: Slots, config: VideoConfig
) -> dict[int, Boxes]:
    """Every box that the editor shows on each such frame. `predictions` are the task's, other models' too."""
    regions = tracks_in(result)
    others_tracks = [
        {seal_of(keyframe) for keyframe in region["value"]["sequence"]}
        for prediction in predictions
        for region in tracks_in(prediction["result"])
        # Our own tracks repeat people's keyframes, which must stay theirs.
        if not is_our_track(region)
    ]
    numbers = marked_numbers(result, config.marks.done, slots) if config.marks else set()
    for region in regions:
        numbers |= {int(keyframe["frame"]) for keyframe in _human_keyframes(region, others_tracks)}
    sequences = [sorted(region["value"]["sequence"], key=lambda keyframe: keyframe["frame"]) for region in regions]
    class_ids = [class_of(region["value"].get("labels"), config.labels) for region in regions]
    frames = {}
    for number in sorted(number for number in numbers if 1 <= number <= slots.count + 1):
        shapes = {index: shape for index, keys in enumerate(sequences) if (shape := shape_at(keys, number)) is not None}
        check_box_count(len(shapes), f"frame {number}")
        xyxy = [to_xyxy(shape, slots.video) for shape in shapes.values()]
        frames[int(slots.frame_of(number))] = Boxes.certain(xyxy, [class_ids[i] for i in shapes], len(config.labels))
    return frames


def shape_at(sequence: Sequence[Json], number: float) -> Floats | None:
    """What the editor shows of a track. `enabled` governs what follows its keyframe."""
    if number < sequence[0]["frame"] or (number > sequence[-1]["frame"] and not sequence[-1].get("enabled")):
        return None  # Most tracks of a long video end here, without a search.
    index = bisect_right(sequence, number, key=lambda keyframe: keyframe["frame"]) - 1
    if not (sequence[index]["frame"] == number or sequence[index].get("enabled")):
        return None
    before, shape = sequence[index], shape_of(sequence[index])
    if index + 1 == len(sequence):
        return shape
    change = shape_of(sequence[index + 1]) - shape
    change[4] = (change[4] + 180) % 360 - 180
    share: float = (number - before["frame"]) / (sequence[index + 1]["frame"] - before["frame"])
    return shape + change * share


def tracks_in(result: Sequence[Json]) -> list[Json]:
    return [region for region in result if region.get("type") == "videorectangle" and region["value"].get("sequence")]


def is_our_track(region: Json) -> bool:
    return str(region.get("id")).startswith(REGION_PREFIX)


def read_attributes(result: Sequence[Json]) -> dict[str, dict[str, str]]:
    """Return per-region values by region id and tag name. Such a result has the id of its track."""
    attributes = defaultdict[str, dict[str, str]](dict)
    for region in result:
        value = region["value"].get(_ATTRIBUTE_VALUE_KEYS.get(str(region.get("type"))))
        if "id" in region and value not in (None, []):
            values = value if isinstance(value, list) else [value]
            attributes[str(region["id"])][str(region.get("from_name"))] = ", ".join(map(str, values))
    return dict(attributes)


def _human_keyframes(region: Json, others_tracks: Sequence[set[str]]) -> list[Json]:
    # `auto` marks the frames that an export has interpolated.
    keyframes = [keyframe for keyframe in region["value"]["sequence"] if not keyframe.get("auto")]
    if any(SEAL in keyframe for keyframe in keyframes):
        return [keyframe for keyframe in keyframes if keyframe.get(SEAL) != seal_of(keyframe)]
    if is_our_track(region):
        return []  # Some tool has stripped the seals, so nothing shows what a person did.
    # Another model's track is known by its keyframes: the editor may give it an id, and some backends write
    # `origin: "manual"`, which "Create Annotations From Predictions" copies.
    seals = {seal_of(keyframe) for keyframe in keyframes}
    served = {seal for track in others_tracks if track & seals for seal in track}
    has_score = region.get("score") is not None or any(keyframe.get("score") is not None for keyframe in keyframes)
    if not served and (has_score or str(region.get("origin")).startswith("prediction")):
        return []  # That prediction has since changed or gone.
    return [keyframe for keyframe in keyframes if seal_of(keyframe) not in served]
