"""What is said in a video, from SRT, WebVTT or plain text."""

import html
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewframes.boxes import Floats
from fewframes.errors import InputError
from fewframes.tables import split_lines

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,9}))?"
_TIMES = re.compile(rf"\[?{_TIME}\s*(?:-+>|[–—]>|→)\s*{_TIME}(?:\](?P<said>.*)|\s.*)?")
"""Whisper prints the times in brackets, with the text after them."""
_LOOKS_LIKE_TIMES = re.compile(r"\[?\d[^>]*-->|(\d+:)+\d+[.,]\d+[^\w.]+(\d+:)+\d")
_OTHER_FORMAT = re.compile(r"\[Script Info]|<\?xml|<tt\b|<SAMI|\{\d+}\{\d+}|(\[\s*)?\{\s*\"", re.IGNORECASE)
_MARKUP = re.compile(r"</?\w[^<>]*>|\{\\[^{}]*}")
_REACH_S = 1.0
"""People name a thing a little before or after it is shown."""


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def parse_transcript(text: str) -> list[Cue]:
    """Plain text has no times, so it is one cue for the whole video."""
    lines = [line.strip() for line in split_lines(text)]
    whole = " ".join(" ".join(lines).split())
    if _OTHER_FORMAT.match(whole):
        raise InputError("line 1: this format is not read; save the subtitles as SRT or WebVTT")
    timed: list[tuple[int, float, float]] = []
    for index, line in enumerate(lines):
        if times := _TIMES.fullmatch(line):
            timed.append((index, _seconds(*times.groups()[:4]), _seconds(*times.groups()[4:8])))
            lines[index] = times["said"] or ""
            if timed[-1][2] < timed[-1][1]:
                raise InputError(f"line {index + 1}: the subtitle ends before it starts")
        elif _LOOKS_LIKE_TIMES.match(line):
            raise InputError(f"line {index + 1}: expected times such as 00:01:02,500 --> 00:01:04,000")
    is_webvtt = whole.upper().startswith("WEBVTT")
    if not timed:
        return [Cue(0, math.inf, whole)] if whole and not is_webvtt else []
    stops = [index for index, _, _ in timed[1:]] + [len(lines)]
    return [
        Cue(start, end, _spoken(lines[index:stop], stop == len(lines), is_webvtt))
        for (index, start, end), stop in zip(timed, stops, strict=True)
    ]


def said_during(cues: Sequence[Cue], starts: Floats, ends: Floats) -> list[str]:
    """For each stretch of time."""
    times = np.array([cue[:2] for cue in cues]).reshape(-1, 2)
    return [
        " ".join(cues[int(i)].text for i in np.flatnonzero((times[:, 0] < end + reach) & (times[:, 1] > start - reach)))
        for start, end, reach in zip(starts, ends, np.minimum(_REACH_S, (ends - starts) / 8), strict=True)
    ]


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")


def _spoken(lines: list[str], is_last: bool, is_webvtt: bool) -> str:
    """Without the next cue's number. In WebVTT, a second paragraph is a comment or the next cue's name."""
    filled = [index for index, line in enumerate(lines) if line]
    if filled and not is_last and lines[filled[-1]].isdigit():
        lines = lines[: filled[-1]]
    said = "\n".join(lines).strip()
    said = said.partition("\n\n")[0] if is_webvtt else said
    return " ".join(html.unescape(_MARKUP.sub("", said)).split())
