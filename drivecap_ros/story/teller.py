"""Captions in, a short timed paragraph out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from drivecap_ros.drive.types import Caption


class Sentence(NamedTuple):
    """Times are those of the captions. Chapters count from 1."""

    start: float
    end: float
    text: str
    chapter: int


class Storyteller:
    def tell(self, captions: Sequence[Caption]) -> list[Sentence]:
        raise NotImplementedError
