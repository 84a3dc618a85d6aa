"""The shipped model, given motion and evidence directly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation, kinds_cited, motion_facts
from drivecap_ros.captioning.whole import tell_whole
from drivecap_ros.drive.kinematics import states
from drivecap_ros.drive.types import Action, Evidence, Kind, Motion, Trend
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.features import features
from drivecap_ros.runtime.runtime import Runtime

T = np.arange(-50, 1) / 10


@pytest.fixture(scope="module")
def narrator():
    return Narrator(Checkpoint.open("grounded"), Runtime())


def motion(speed, acceleration=0.0, yaw_rate=0.0):
    return Motion(T, speed + acceleration * T, yaw_rate * T)


def tell(narrator, drive, evidence=()):
    known = (
        Situation.of(states(drive)[-1])
        if isinstance(drive, Motion)
        else Situation(drive, motion_facts(drive))
    )
    situation = Situation(known.action, known.motion, tuple(evidence))
    measured = drive if isinstance(drive, Motion) else None
    encoded = narrator.encode(features(0.0, measured, situation.action, situation.possible_causes))
    narration = narrator.narrate(encoded, situation).text
    return situation, narration, narrator.explain(encoded, situation, narration).text, encoded.control


drives = st.builds(motion, st.floats(-2, 35), st.floats(-3, 2), st.floats(-0.4, 0.4)) | st.sampled_from(
    [Action.STOPPED, Action.MOVING, Action.REVERSING, Action.TURN_LEFT, Action.TURN_RIGHT]
)
scenes = st.lists(
    st.builds(Evidence, st.sampled_from(Kind), st.just(0.9), trend=st.sampled_from(Trend)),
    max_size=3,
    unique_by=lambda seen: seen.kind,
)


@given(drives, scenes)
def test_every_situation_is_narrated_and_explained_only_by_what_is_seen(narrator, drive, evidence):
    situation, narration, reasoning, _ = tell(narrator, drive, evidence)
    assert situation.supports_narration(narration)
    assert bool(reasoning) == bool(situation.causes)
    assert kinds_cited(reasoning) <= {seen.kind for seen in evidence}


@pytest.mark.parametrize("drive", [motion(0), motion(6, -1.5), Action.STOPPED])
@pytest.mark.parametrize("cause", [Kind.RED_LIGHT, Kind.YELLOW_LIGHT, Kind.STOP_SIGN, Kind.PEDESTRIAN])
def test_the_cause_outranks_the_car_that_also_waits_for_it(narrator, drive, cause):
    reasoning = tell(narrator, drive, [Evidence(Kind.LEAD_VEHICLE, 0.99), Evidence(cause, 0.7)])[2]
    assert cause in kinds_cited(reasoning)


def test_the_forecast_follows_the_motion(narrator):
    braking = tell(narrator, motion(1.5, -2))[3]
    assert braking.offsets == (0.5, 1.0, 1.5, 2.0)
    assert 0 <= braking.speed[-1] < braking.speed[0] < 1.2
    assert braking.heading_change == (0, 0, 0, 0)
    assert tell(narrator, motion(5, 0, 0.3))[3].heading_change[1] == pytest.approx(0.3, abs=0.1)
    assert tell(narrator, Action.MOVING)[3] is None


def test_a_whole_stretch_takes_its_reason_from_the_action_told(narrator):
    drive = Motion(T, np.clip(-2 * T, 0, 9), 0 * T)
    seen = {Action.CRUISING: Kind.CLEAR_ROAD}
    situations = [
        Situation(s.action, motion_facts(s.action, s), (Evidence(seen.get(s.action, Kind.STOP_SIGN), 0.9),))
        for s in states(drive)
    ]
    situation, narration, reasoning = tell_whole(narrator, drive, situations)
    assert situation.action is Action.SLOWING
    assert "slow" in narration.text or "stop" in narration.text
    assert "stop sign" in reasoning.text


def test_backends_agree(narrator):
    scene = motion(8, -1), [Evidence(Kind.RED_LIGHT, 0.9)]
    ours, eager = (
        tell(narrator, *scene),
        tell(Narrator(Checkpoint.open("grounded"), Runtime("torch")), *scene),
    )
    assert ours[:3] == eager[:3]
    assert ours[3].speed == pytest.approx(eager[3].speed, abs=1e-3)


@pytest.mark.parametrize("drive", [motion(0), motion(6, -1.5), motion(1, -1), Action.STOPPED])
@pytest.mark.parametrize("kind", [Kind.PEDESTRIAN, Kind.CYCLIST])
def test_only_someone_seen_to_cross_is_said_to(narrator, drive, kind):
    in_path, crossing = (
        tell(narrator, drive, [Evidence(kind, 0.9, trend=trend)])[2] for trend in (Trend.NONE, Trend.CROSSING)
    )
    assert kinds_cited(in_path) == kinds_cited(crossing) == {kind}
    assert "crossing" not in in_path


def test_a_whole_stretch_is_not_told_by_a_moment_of_it(narrator):
    t = np.arange(150) / 10
    drive = Motion(t, np.interp(t, [0, 5, 10, 15], [8, 0, 0, 8]), 0 * t)
    situation = tell_whole(narrator, drive, [Situation.of(state) for state in states(drive)])[0]
    assert situation.action in (Action.SLOWING, Action.STOPPED, Action.ACCELERATING)
