"""One caption for a whole stretch of driving, as the paper gives for a segment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from drivecap_ros.captioning.decoding import Sentence
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation, action_named
from drivecap_ros.drive.types import Action, Motion
from drivecap_ros.model.features import features

_WORTH_TELLING = 0.15  # of the whole time, for an action
_LASTING = 0.3  # of the time spent in the action, for evidence to count as its cause


def tell_whole(
    narrator: Narrator, motion: Motion | None, situations: Sequence[Situation]
) -> tuple[Situation, Sentence, Sentence]:
    """The situation that stands for the stretch, its narration and its reasoning.

    `situations` are evenly spaced in time. The reason is one that was seen during the action told.
    """
    known = Counter(situation.action for situation in situations if situation.action is not Action.UNKNOWN)
    if not known:
        return situations[-1], Sentence(), Sentence()
    least = min(_WORTH_TELLING * known.total(), max(known.values()))
    known = Counter({action: count for action, count in known.items() if count >= least})
    situations = [situation for situation in situations if situation.action in known]
    t = 0.0 if motion is None else float(motion.t[-1])
    narration = Sentence()
    if motion is not None:
        narration = narrator.narrate_whole(narrator.encode(features(t, motion, None)), situations)
    action = action_named(narration.text, known) if narration.text else known.most_common(1)[0][0]

    situation = _typical([s for s in situations if s.action is action] or situations, action)
    encoded = narrator.encode(features(t, None, situation.action, situation.possible_causes))
    narration = narration if narration.text else narrator.narrate(encoded, situation)
    return situation, narration, narrator.explain(encoded, situation, narration.text)


def _typical(situations: Sequence[Situation], action: Action) -> Situation:
    """The moment that shows most of the lasting evidence, with only that evidence."""
    counts = Counter(seen.kind for situation in situations for seen in situation.evidence)
    lasting = [
        replace(
            s,
            action=action,
            evidence=tuple(e for e in s.evidence if counts[e.kind] >= _LASTING * len(situations)),
        )
        for s in situations
    ]
    return max(
        reversed(lasting), key=lambda s: (len(s.causes), sum(counts[seen.kind] for seen in s.evidence))
    )
