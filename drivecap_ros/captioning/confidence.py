"""The probability that a grounded caption is true: that its action is right and what it cites is there.

Each half is a logistic regression, fitted on development footage (docs/perception.md).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from drivecap_ros.captioning.support import Situation
from drivecap_ros.drive.kinematics import interval
from drivecap_ros.drive.types import Evidence, Kind, Motion

# Log-odds at best, then what each weakness adds.
_MEASURED = 2.6, -4.3, -0.4  # doubt; seconds between readings
_FROM_VIDEO = 4.5, -4.2  # doubt
_SEEN = 4.6, -1.5, -4.2  # what the score lacks of 1; being out of sight


def _chance(weights: Sequence[float], *weaknesses: float) -> float:
    return 1 / (1 + math.exp(-float(np.dot(weights, (1, *weaknesses)))))


def confidence(situation: Situation, motion: Motion | None, cited: Sequence[Evidence]) -> float:
    if motion is None:
        chance = _chance(_FROM_VIDEO, situation.doubt)
    else:
        chance = _chance(_MEASURED, situation.doubt, min(interval(motion.t), 1.0))
    for seen in cited:
        chance *= _chance(_SEEN, 1 - seen.score, seen.box is None and seen.kind is not Kind.CLEAR_ROAD)
    return chance
