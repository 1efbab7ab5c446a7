"""Where one shot gives way to the next: at once, through black or white, or by a dissolve.

It is all told from sketches: tiny gray pictures, whose brightness and contrast are in levels of 255.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fewframes.boxes import Floats, Integers, Picture

SKETCH_SHAPE = (18, 32)

_BLACK, _WHITE = 20, 235
_BAR_LEVEL = 8
_BLANK_CONTRAST = 1.2
_NOISE_LEVELS = 2
_NOISE_ENERGY = 0.07

# Unlikeness: of frames that have a cut between them, and of frames that have nothing in common.
_UNLIKE, _UNRELATED = 0.52, 0.66
# How far the camera may shift between neighbouring frames and between others, in fractions of the picture.
_NEAR, _FAR = 0.16, 0.32
_SPIKE = 0.25
_CHANGED_SHARE = 0.3

_FLASH_LEVELS = 20
_FLASH_SECONDS = 0.5
_GLARE_SHARE = 0.3
_GLARE_SECONDS = 1.5
_MOTION_MARGIN = 0.15

_FADE_SECONDS = (0.3, 0.45, 0.7, 1, 1.4, 2)
_DISSOLVE_DETAIL = 0.65
_DISSOLVE_MISFIT = 0.43
_ZOOMS = (1.2, 1.45, 1.75)


def sketch_of(gray: Picture) -> Picture:
    height, width = SKETCH_SHAPE
    larger = cv2.resize(gray, (4 * width, 4 * height))  # Averaging is faster by a whole factor.
    return np.asarray(cv2.resize(larger, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def find_cuts(sketches: Picture, rate: float) -> Integers:
    """The first frame of every shot but the first. A fade counts from about its middle."""
    sketches = _without_bars(sketches)
    brightness, contrast, glare = np.fromiter(map(_light_of, sketches), np.dtype((np.float32, 3))).T
    # Black, white and glaring frames hide the scene, so the frames on either side of them are compared instead.
    is_blank = (contrast < _BLANK_CONTRAST) & ((brightness < _BLACK) | (brightness > _WHITE))
    is_glaring = (_peaks(glare, rate) > _GLARE_SHARE) & (_peaks(brightness, rate) > _FLASH_LEVELS)
    is_hidden = is_blank | is_glaring
    shown = np.flatnonzero(~is_hidden)
    if not len(shown):
        return np.zeros(0, np.int64)
    detail, steps = _detail_and_steps(sketches, shown)
    cuts = [*_jumps(sketches, shown, steps, brightness, rate), *_black_ends(shown, brightness, contrast, rate)]
    is_explained = is_hidden | np.isin(np.arange(len(sketches)), cuts)
    return np.array(sorted([*cuts, *_dissolves(sketches, detail, is_explained, rate)]), np.int64)


def _jumps(sketches: Picture, shown: Integers, steps: Floats, brightness: Floats, rate: float) -> Iterator[int]:
    """Cuts between one shown frame and the next."""
    is_spike = steps - ndimage.median_filter(steps, 9, mode="mirror") > _SPIKE
    # Two steps either way, as a converted frame rate repeats frames.
    is_lone = steps - ndimage.maximum_filter(steps, footprint=[1, 1, 0, 1, 1], mode="constant") > _SPIKE
    for index in np.flatnonzero(is_spike | is_lone | (np.diff(shown) > 1)):
        last, first = shown[index : index + 2].tolist()
        if first > last + 1:
            is_cut = _changes_while_hidden(sketches, last, first, brightness, rate)
        else:
            # Fast motion changes several frames in a row, so there it takes more to make a cut.
            is_cut = _unlikeness(sketches[last], sketches[first], _NEAR) > (_UNLIKE if is_lone[index] else _UNRELATED)
            is_cut &= _changes_widely(sketches[last], sketches[first])
        if is_cut and not _is_edge_of_flash(sketches, last, first, rate):
            yield (last + first + 1) // 2


def _changes_while_hidden(sketches: Picture, last: int, first: int, brightness: Floats, rate: float) -> bool:
    fade, gap, enough = _frames_in(_FADE_SECONDS[0], rate), first - last, _UNLIKE
    earlier, later = max(0, last - fade), min(first + fade, len(sketches) - 1)
    rise = brightness[last + 1 : first].max() - brightness[earlier : last + 1].min()
    if brightness[last + 1] - brightness[last] > 0.6 * rise > 0:
        # Light so sudden is a flash, during which the scene moves on about as much as before or after it.
        starts = [start for start in (last - gap, first) if 0 <= start < len(sketches) - gap]
        motion = min((_unlikeness(sketches[start], sketches[start + gap], _FAR) for start in starts), default=0)
        enough = max(enough, motion + _MOTION_MARGIN)
    is_unlike = _unlikeness(sketches[last], sketches[first], _FAR) > enough
    return is_unlike and _changes_widely(sketches[earlier], sketches[later])


def _changes_widely(one: Picture, other: Picture) -> bool:
    """A bird in a plain sky is all the pattern there is, but little of the picture."""
    return bool(np.mean(cv2.absdiff(one, other) > _NOISE_LEVELS) > _CHANGED_SHARE)


def _is_edge_of_flash(sketches: Picture, last: int, first: int, rate: float) -> bool:
    """Whether one side is lighter all over, and the darker side's scene is there again just beyond it."""
    for dark, light, direction in ((last, first, 1), (first, last, -1)):
        gain = sketches[light].astype(int) - sketches[dark]
        if gain.mean() > _FLASH_LEVELS and np.quantile(gain, 0.05) >= -_NOISE_LEVELS:
            beyond = sketches[light::direction][1 : 1 + _frames_in(_FLASH_SECONDS, rate)]
            return any(_unlikeness(sketches[dark], sketch, _FAR) < _UNLIKE for sketch in beyond)
    return False


def _black_ends(shown: Integers, brightness: Floats, contrast: Floats, rate: float) -> Iterator[int]:
    """Black at the start or the end is a shot of its own, unless the picture fades from it or to it."""
    for end, cut, inwards in ((0, shown[0], 1), (-1, shown[-1] + 1, -1)):
        beside = contrast[shown[end] :: inwards][: 1 + _frames_in(_FADE_SECONDS[0], rate)]
        is_sudden = beside[0] > max(0.8 * beside.max(), 3 * _BLANK_CONTRAST)
        if 0 < cut < len(contrast) and brightness[end] < _BLACK and is_sudden:
            yield int(cut)


def _dissolves(sketches: Picture, detail: Floats, is_explained: NDArray[np.bool_], rate: float) -> Iterator[int]:
    """The middle of a dissolve is the mean of two unrelated scenes, and so has half their detail."""
    found, explained = [], np.cumsum(is_explained)
    for half in {_frames_in(seconds / 2, rate) for seconds in _FADE_SECONDS}:
        span = 2 * half
        kept = 2 * detail[half:-half] / (detail[:-span] + detail[span:] + 1e-6)
        is_dip = (kept < _DISSOLVE_DETAIL) & (kept == ndimage.minimum_filter1d(kept, half | 1))
        is_free = (explained[span:] == explained[:-span]) & ~is_explained[:-span]
        for start in np.flatnonzero(is_dip & is_free).tolist():
            if _is_blend(*sketches[start : start + span + 1 : half]):
                found.append((kept[start], start + half, half))
    is_fading = np.zeros(len(sketches), bool)
    for _, middle, half in sorted(found):
        if not is_fading[middle - half : middle + half].any():
            is_fading[middle - half : middle + half] = True
            yield middle


def _is_blend(before: Picture, middle: Picture, after: Picture) -> bool:
    misfit = np.abs(middle - before / 2 - after / 2).mean()
    if misfit >= _DISSOLVE_MISFIT * cv2.absdiff(before, after).mean() or _unlikeness(before, after, _FAR) < _UNRELATED:
        return False
    pairs = ((before, after), (after, before))
    return all(_unlikeness(_zoomed(wide, zoom), close, _NEAR) > _UNLIKE for wide, close in pairs for zoom in _ZOOMS)


def _unlikeness(one: Picture, other: Picture, reach: float) -> float:
    """1 - the correlation of the patterns at the best shift within `reach`; less where both are mere noise."""
    fixed, shifted = _pattern_of(_relief_of(one)), _pattern_of(_relief_of(other))
    rows, columns = (round(reach * side) for side in fixed.shape)
    padded = cv2.copyMakeBorder(fixed, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    correlation = float(cv2.matchTemplate(padded, shifted, cv2.TM_CCORR_NORMED).max())
    energy = float(max(np.square(fixed).mean(), np.square(shifted).mean()))
    return (1 - correlation) * energy / (energy + _NOISE_ENERGY)


def _detail_and_steps(sketches: Picture, shown: Integers) -> tuple[Floats, Floats]:
    """The detail in every frame, and 1 - the correlation of each shown frame's pattern with the next one's."""
    detail, steps, before = np.zeros(len(sketches)), np.zeros(len(shown)), None
    for index, frame in enumerate(shown):
        relief = _relief_of(sketches[frame])
        detail[frame] = np.vdot(relief, relief)
        pattern = _pattern_of(relief)
        pattern /= cv2.norm(pattern) + 1e-6
        steps[index], before = 0 if before is None else 1 - np.vdot(before, pattern), pattern
    return detail, steps[1:]


def _relief_of(sketch: Picture) -> Floats:
    """How much lighter each pixel is than its surroundings."""
    levels = sketch.astype(np.float32)
    return np.asarray(levels - cv2.GaussianBlur(levels, (7, 7), 2.2))


def _pattern_of(relief: Floats) -> Floats:
    """Evened out, so that neither the light nor one bold object decides a comparison. Plain parts stay faint."""
    strength = np.abs(relief)
    return np.asarray(relief / (cv2.blur(strength, (5, 5)) + 0.3 * (cv2.mean(strength)[0] + 1)))


def _light_of(sketch: Picture) -> tuple[float, float, float]:
    """Brightness, contrast and the share that is white."""
    mean, deviation = cv2.meanStdDev(sketch)
    return mean.item(), deviation.item(), float(np.count_nonzero(sketch > _WHITE) / sketch.size)


def _peaks(values: Floats, rate: float) -> Floats:
    """How far brief peaks stand above what comes before and after."""
    return np.asarray(ndimage.white_tophat(values, (_frames_in(_GLARE_SECONDS, rate) | 1,)))


def _zoomed(sketch: Picture, zoom: float) -> Picture:
    height, width = sketch.shape
    about_the_middle = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, zoom)
    return np.asarray(cv2.warpAffine(sketch, about_the_middle, (width, height)), np.uint8)


def _without_bars(sketches: Picture) -> Picture:
    """The edges of black bars, and the lines that are partly bar, would make all scenes look alike."""
    rows, columns = np.nonzero(sketches.max(axis=0) > _BAR_LEVEL)
    if len(rows) < sketches[0].size / 5:
        return sketches
    inside = [
        slice(lit.min() + (lit.min() > 0), lit.max() + (lit.max() == side - 1))
        for lit, side in zip((rows, columns), SKETCH_SHAPE, strict=True)
    ]
    return sketches[:, *inside]


def _frames_in(seconds: float, rate: float) -> int:
    return max(2, round(seconds * rate))
