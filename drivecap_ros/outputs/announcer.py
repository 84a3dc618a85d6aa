"""Which captions are worth saying aloud."""

from __future__ import annotations

from drivecap_ros.drive.types import Action, Caption
from drivecap_ros.outputs.timeline import text_of

_REPEAT_SECONDS = 10.0


def adds_to(caption: Caption, known: Caption) -> bool:
    """Another action or a new reason. Other words, or a reason that has faded, add nothing."""
    if caption.action is not known.action:
        return True
    if caption.action is Action.UNKNOWN:  # only the words tell such situations apart
        return caption.narration != known.narration
    return not {seen.kind for seen in caption.evidence} <= {seen.kind for seen in known.evidence}


class Announcer:
    """Remembers what was said. Times are the listener's seconds."""

    def __init__(self) -> None:
        self._last: Caption | None = None
        self._recent: dict[str, float] = {}

    def is_news(self, caption: Caption, now: float) -> bool:
        self._recent = {text: t for text, t in self._recent.items() if now - t < _REPEAT_SECONDS}
        text = text_of(caption)
        if not text or text in self._recent:
            return False
        return self._last is None or (text != text_of(self._last) and adds_to(caption, self._last))

    def said(self, caption: Caption, now: float) -> None:
        self._last = caption
        self._recent[text_of(caption)] = now
