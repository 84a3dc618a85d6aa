from dataclasses import replace

import numpy as np
import pytest

from drivecap_ros.captioning.confidence import confidence
from drivecap_ros.captioning.support import Situation, motion_facts
from drivecap_ros.drive.types import Action, Box, Evidence, Kind, Motion

FIRM = Situation(Action.STOPPED, motion_facts(Action.STOPPED))
RED = Evidence(Kind.RED_LIGHT, 0.99, Box(0.4, 0.1, 0.42, 0.2))


def standing(rate):
    return Motion(np.arange(5 * rate) / rate, np.zeros(5 * rate))


@pytest.mark.parametrize("motion", [standing(10), None])
def test_a_doubtful_action_is_less_likely(motion):
    assert (
        0
        < confidence(replace(FIRM, doubt=1), motion, [RED])
        < 0.7
        < 0.9
        < confidence(FIRM, motion, [RED])
        < 1
    )


def test_sparse_signals_and_unseen_evidence_are_less_likely():
    best = confidence(FIRM, standing(10), [RED])
    assert confidence(FIRM, standing(1), [RED]) < best < confidence(FIRM, standing(10), [])
    assert confidence(FIRM, standing(10), [replace(RED, box=None)]) < best - 0.1
