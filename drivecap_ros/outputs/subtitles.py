"""Captions and stories as SubRip and WebVTT subtitles."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import TextIO

from drivecap_ros.outputs.spans import Span
from drivecap_ros.outputs.timeline import text_of

# SubRip has no escapes, so what players take for markup becomes a look-alike.
_SRT_MARKUP = str.maketrans("<>{}\\", "\u2039\u203a()/")

Cue = tuple[float, float, str]


def write_srt(file: TextIO, cues: Iterable[Cue]) -> None:
    for number, (start, end, text) in enumerate(cues, 1):
        file.write(
            f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(_SRT_MARKUP)}\n\n"
        )


def write_vtt(file: TextIO, cues: Iterable[Cue]) -> None:
    file.write("WEBVTT\n\n")
    for start, end, text in cues:
        file.write(f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n")


def cues_of(spans: Iterable[Span]) -> list[Cue]:
    cues: list[Cue] = []
    for start, end, caption in spans:
        text = text_of(caption)
        if cues and cues[-1][1:] == (start, text):
            start = cues.pop()[0]
        if text:
            cues.append((start, end, text))
    return cues


def _clock(seconds: float, mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{mark}{milliseconds % 1000:03}"
