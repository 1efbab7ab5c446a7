import numpy as np

from fewframes.tracks.stitching import stitched
from fewframes.tracks.track import Track


def track(frames, left, class_id=0):
    return Track(
        class_id, np.array(frames), np.tile([left, 0, left + 0.1, 0.1], (len(frames), 1)), np.ones(len(frames))
    )


def test_objects_go_on_from_part_to_part_but_not_across_a_cut_a_gap_or_a_class():
    parts = [
        (0, [track([0, 1], 0.1), track([0, 1], 0.5), track([0], 0.8), track([1], 0.3)]),
        (2, [track([2, 3], 0.51), track([2, 3], 0.11), track([2], 0.8), track([2], 0.3, class_id=1)]),
        (4, [track([4], 0.12)]),
    ]
    joined = stitched(parts, cuts={4})
    assert [one.frames.tolist() for one in joined] == [[0, 1, 2, 3], [0, 1, 2, 3], [0], [1], [2], [2], [4]]
    assert joined[0].xyxy[:, 0].tolist() == [0.1, 0.1, 0.11, 0.11]
