"""A story as text, JSON Lines and subtitles."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from drivecap_ros.outputs.files import SUBTITLES, open_text

if TYPE_CHECKING:
    from drivecap_ros.story.teller import Sentence

ENDINGS = (".txt", ".jsonl", *SUBTITLES)


def paragraphs(story: Sequence[Sentence]) -> str:
    """One for each chapter, without times."""
    chapters = groupby(story, lambda sentence: sentence.chapter)
    return "\n\n".join(" ".join(sentence.text for sentence in chapter) for _, chapter in chapters)


def story_lines(story: Sequence[Sentence]) -> Iterator[str]:
    """Such as `  7.5 to  14.0 s  It slows to a stop.`, under a heading if there are several chapters."""
    for number, chapter in groupby(story, lambda sentence: sentence.chapter):
        if number > 1:
            yield ""
        if story[-1].chapter > 1:
            yield f"Chapter {number}"
        yield from (f"{start:6.1f} to {end:6.1f} s  {text}" for start, end, text, _ in chapter)


def write_story(path: Path, ending: str, source: str, story: Sequence[Sentence]) -> None:
    with open_text(path) as file:
        if ending in SUBTITLES:
            SUBTITLES[ending](file, [(start, end, text) for start, end, text, _ in story])
        elif ending == ".jsonl":
            for start, end, text, chapter in story:
                times = {"start": round(start, 4), "end": round(end, 4)}
                print(json.dumps({"source": source, "chapter": chapter, **times, "text": text}), file=file)
        else:
            file.writelines(f"{line}\n" for line in story_lines(story))
