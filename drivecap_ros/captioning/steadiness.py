"""Decides when the text may change."""

from __future__ import annotations

import math
from collections.abc import Callable

from drivecap_ros.captioning.decoding import Sentence
from drivecap_ros.captioning.support import Situation, kinds_cited
from drivecap_ros.drive.types import Action

HOLD_SECONDS = 3.0


class SteadyText:
    """Keeps each sentence while it is true. One that stops being true goes at once; a reason that is
    merely better waits until the last change is `HOLD_SECONDS` old.
    """

    def __init__(self) -> None:
        self.narration = self.reasoning = Sentence()
        self._action = Action.UNKNOWN
        self._considered: object = None
        self._free_at = -math.inf

    def update(
        self,
        t: float,
        situation: Situation,
        narrate: Callable[[], Sentence],
        explain: Callable[[str], Sentence],
    ) -> None:
        new_action = situation.action is not self._action
        self._action = situation.action
        if situation.action is Action.UNKNOWN:
            self.narration = self.reasoning = Sentence()
            return
        if new_action or not situation.supports_narration(self.narration.text):
            self.narration = narrate()
            new_action = True

        still_true = situation.supports_reasoning(self.reasoning.text)
        forced = new_action or (bool(self.reasoning.text) and not still_true)
        if not forced and (t < self._free_at or situation.causes == self._considered):
            return
        self._considered = situation.causes
        reasoning = explain(self.narration.text)
        same_cause = kinds_cited(reasoning.text) == kinds_cited(self.reasoning.text)
        if forced or (reasoning.text and not same_cause):
            self.reasoning = reasoning
            # The cause of a new action is often seen a moment later, and should not have to wait.
            self._free_at = t if new_action and not reasoning.text else t + HOLD_SECONDS
